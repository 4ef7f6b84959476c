// The proximal point method on the dual, each step solved in the primal by semismooth Newton.
//
// Given the last alphas, a row with margin m proposes
//   alpha'(m) = clamp((alpha + s (1 - m)) / (1 + s ridge), 0, upper),   s = sharpness × cost,
// which is minus the slope of a smoothed loss. Newton's method finds the w and b at which
// w = Σ alpha' y x and Σ alpha' y = 0; then the proposals become the alphas, and the loss sharpens.
#include <cmath>

#include "kernels/learners/svm_problem.hpp"

namespace lightkern {
namespace {

constexpr double kFirstSharpness = 5, kLastSharpness = 100;
constexpr double kResidualShare = 0.1;
constexpr Index kMostCgSteps = 200;

// Vectors of parameters hold w, and then b.
class Newton {
 public:
  explicit Newton(SvmProblem& problem)
      : problem_(problem),
        width_(problem.weights.size()),
        margins_(problem.size()),
        moves_(problem.size()),
        proposals_(Vector<double>::Zero(problem.size())),
        pull_(Vector<double>::Zero(width_ + 1)),
        row_norm_(std::sqrt(problem.settings.mean_square) + 1e-6) {
    Vector<double> start(width_ + 1);
    start << problem.weights, problem.intercept;
    margins_of(start, margins_);
  }

  bool run(Index max_passes) {
    const double tolerance = problem_.settings.tolerance;
    double goal = std::max(tolerance, 0.3);
    while (problem_.n_passes() < max_passes) {
      const double error = step();
      if (error > goal) continue;
      const double violation = accept_proposals();
      if (std::max(violation, error) <= tolerance) return true;
      goal = std::max(tolerance, std::min(goal, 0.5 * violation));
      sharpness_ = std::min(kLastSharpness, 2 * sharpness_);
    }
    return false;
  }

 private:
  // How fast a proposal between its bounds falls as the margin grows.
  double curvature(const SvmExample& example) const {
    const double slope = sharpness_ * example.cost;
    return slope / (1 + slope * problem_.ridge(example));
  }

  double proposal(const SvmExample& example, double margin) const {
    const double free = curvature(example) * (example.alpha / (sharpness_ * example.cost) + 1 - margin);
    return std::clamp(free, 0.0, problem_.upper(example));
  }

  void margins_of(const Vector<double>& parameters, Vector<double>& out) {
    problem_.visit_first_rows(problem_.size(), [&](Index i, const SvmRow& row) {
      out[i] = problem_.examples[i].sign * (row.dot(parameters) + parameters[width_]);
    });
  }

  // Only rows whose proposal changed are read.
  Vector<double> gradient() {
    std::vector<Index> changed;
    curved_.clear();
    for (Index i = 0; i < problem_.size(); ++i) {
      const double alpha = proposal(problem_.examples[i], margins_[i]);
      if (alpha != proposals_[i]) changed.push_back(i);
      if (0 < alpha && alpha < problem_.upper(problem_.examples[i])) curved_.push_back(i);
    }
    problem_.visit_rows(
        static_cast<Index>(changed.size()), [&](Index k) { return changed[k]; },
        [&](Index k, const SvmRow& row) {
          const Index i = changed[k];
          const double alpha = proposal(problem_.examples[i], margins_[i]);
          const double change = problem_.examples[i].sign * (alpha - proposals_[i]);
          proposals_[i] = alpha;
          row.add_to(pull_, change);
          pull_[width_] += change;
        });
    Vector<double> result = -pull_;
    result.head(width_) += problem_.weights;
    return result;
  }

  // The identity also covers b, so that the system stays definite when no row is curved.
  Vector<double> hessian_times(const Vector<double>& vector) {
    Vector<double> result = vector;
    result[width_] *= std::min(1.0, 1e-3 * curvature(problem_.examples[0]));
    problem_.visit_rows(
        static_cast<Index>(curved_.size()), [&](Index k) { return curved_[k]; },
        [&](Index k, const SvmRow& row) {
          const double factor = curvature(problem_.examples[curved_[k]]) * (row.dot(vector) + vector[width_]);
          row.add_to(result, factor);
          result[width_] += factor;
        });
    return result;
  }

  // Takes one step, by conjugate gradients. Returns how far the margins were from the minimum's.
  double step() {
    Vector<double> residual = -gradient(), search = residual, direction = Vector<double>::Zero(width_ + 1);
    double square = residual.squaredNorm();
    const double enough = kResidualShare * std::sqrt(square);
    for (Index k = 0; k < kMostCgSteps && std::sqrt(square) > enough; ++k) {
      const Vector<double> image = hessian_times(search);
      const double length = square / search.dot(image), previous = square;
      if (!(length > 0 && std::isfinite(length))) break;
      direction += length * search;
      residual -= length * image;
      square = residual.squaredNorm();
      search = residual + square / previous * search;
    }
    margins_of(direction, moves_);
    const double length = line_search(direction.head(width_));
    problem_.weights += length * direction.head(width_);
    problem_.intercept += length * direction[width_];
    margins_ += length * moves_;
    return moves_.cwiseAbs().maxCoeff() + row_norm_ * std::sqrt(square);
  }

  // Bisects on the objective's slope, which needs the margins alone.
  double line_search(const Vector<double>& direction) const {
    const double offset = problem_.weights.dot(direction), rate = direction.squaredNorm();
    const auto falling = [&](double length) {
      check_cancelled();
      double slope = offset + length * rate;
      for (Index i = 0; i < problem_.size(); ++i)
        slope -= moves_[i] * proposal(problem_.examples[i], margins_[i] + length * moves_[i]);
      return slope < 0;
    };
    double low = 0, high = 1;
    if (falling(high)) return high;
    for (int k = 0; k < 60 && high - low > 1e-3 * high; ++k) {
      const double middle = (low + high) / 2;
      (falling(middle) ? low : high) = middle;
    }
    return high;
  }

  // Returns the worst violation of a row's optimality condition.
  double accept_proposals() {
    double violation = 0;
    for (Index i = 0; i < problem_.size(); ++i) {
      SvmExample& example = problem_.examples[i];
      example.alpha = proposal(example, margins_[i]);
      const double slope = margins_[i] - 1 + problem_.ridge(example) * example.alpha;
      if (example.alpha > 0) violation = std::max(violation, slope);
      if (example.alpha < problem_.upper(example)) violation = std::max(violation, -slope);
    }
    return violation;
  }

  SvmProblem& problem_;
  Index width_;
  Vector<double> margins_, moves_;  // for each row: y (w·x + b), and its change along a direction
  Vector<double> proposals_;
  Vector<double> pull_;  // Σ proposal y [x, 1]
  std::vector<Index> curved_;
  double row_norm_;
  double sharpness_ = kFirstSharpness;
};

}  // namespace

bool take_newton_steps(SvmProblem& problem, Index max_passes) {
  return problem.n_passes() < max_passes && Newton(problem).run(max_passes);
}

}  // namespace lightkern
