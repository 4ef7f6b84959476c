// Dual coordinate descent with shrinking (Hsieh et al. 2008).
#include <cmath>
#include <random>
#include <utility>

#include "kernels/learners/svm_problem.hpp"

namespace lightkern {
namespace {

// The free intercept puts the constraint Σ alpha y = 0 on the dual. It is met by the method of
// multipliers: the intercept is the multiplier plus stiffness × Σ alpha y, and the multiplier moves
// there after each sweep.
class CoordinateDescent {
 public:
  explicit CoordinateDescent(SvmProblem& problem)
      : problem_(problem), n_active_(problem.size()), random_(problem.settings.seed) {
    double total_cost = 0;
    for (const SvmExample& example : problem.examples) total_cost += example.cost;
    // Small costs bound every step, so the intercept needs a longer lever to get anywhere.
    stiffness_ =
        std::max(0.25 * problem.settings.mean_square, 0.1 * static_cast<double>(problem.size()) / total_cost);
  }

  bool run(Index max_passes) {
    const double tolerance = problem_.settings.tolerance;
    double goal = 0;
    while (problem_.n_passes() < max_passes) {
      const bool whole = n_active_ == problem_.size();
      sweep();
      if (whole && violation_ <= tolerance) return true;
      if (whole) goal = std::max(tolerance, 0.1 * violation_);
      // Rows set aside may have come to matter, so they return long before the rest are solved.
      if (violation_ <= goal || n_active_ == 0) n_active_ = problem_.size();
    }
    return false;
  }

 private:
  // Visits the active rows, which come first among the examples, in a random order.
  void sweep() {
    std::vector<SvmExample>& examples = problem_.examples;
    for (Index i = n_active_; i > 1; --i) std::swap(examples[i - 1], examples[random_() % i]);
    const double firmly = std::exchange(violation_, 0);
    Index n_kept = 0;
    problem_.visit_first_rows(n_active_, [&](Index i, const SvmRow& row) {
      if (update(examples[i], row) <= firmly) std::swap(examples[n_kept++], examples[i]);
    });
    n_active_ = n_kept;
    problem_.intercept += stiffness_ * imbalance_;
    violation_ = std::max(violation_, stiffness_ * std::abs(imbalance_));
  }

  // Minimises over one alpha. Returns how hard it is pressed against a bound.
  double update(SvmExample& example, const SvmRow& row) {
    const double ridge = problem_.ridge(example), upper = problem_.upper(example);
    const double gradient =
        example.sign * (row.dot(problem_.weights) + problem_.intercept) - 1 + ridge * example.alpha;
    if ((example.alpha == 0 && gradient >= 0) || (example.alpha == upper && gradient <= 0))
      return std::abs(gradient);
    violation_ = std::max(violation_, std::abs(gradient));
    if (example.square < 0) example.square = row.features.squaredNorm();
    const double alpha =
        std::clamp(example.alpha - gradient / (example.square + stiffness_ + ridge), 0.0, upper);
    const double step = example.sign * (alpha - example.alpha);
    example.alpha = alpha;
    row.add_to(problem_.weights, step);
    problem_.intercept += stiffness_ * step;
    imbalance_ += step;
    return 0;
  }

  SvmProblem& problem_;
  Index n_active_;
  std::mt19937_64 random_;
  double stiffness_;
  double imbalance_ = 0;                                        // Σ alpha y
  double violation_ = std::numeric_limits<double>::infinity();  // of optimality, the worst in a sweep
};

}  // namespace

bool descend_coordinates(SvmProblem& problem, Index max_passes) {
  return CoordinateDescent(problem).run(max_passes);
}

}  // namespace lightkern
