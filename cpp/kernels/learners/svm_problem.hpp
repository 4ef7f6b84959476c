// One two-class problem, and the state that its two solvers share.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "common/cancellation.hpp"
#include "kernels/learners/linear_svm.hpp"

namespace lightkern {

struct SvmExample {
  Index row;
  double sign, cost;
  double alpha = 0;    // the dual variable: w = Σ alpha sign features
  double square = -1;  // of the features' norm, once known
};

// A row of features, and the row that will be read next.
struct SvmRow {
  Eigen::Map<const Vector<float>> features;
  const float* next;

  // Also starts loading the next row, which may lie anywhere in memory.
  double dot(const Vector<double>& weights) const {
    constexpr Index kLine = 16;
    using Sums = Eigen::Array<double, kLine, 1>;
    Sums sums = Sums::Zero();
    Index j = 0;
    for (; j + kLine <= features.size(); j += kLine) {
      Eigen::internal::prefetch(next + j);
      sums += Sums::Map(weights.data() + j) *
              Eigen::Array<float, kLine, 1>::Map(features.data() + j).cast<double>();
    }
    double sum = sums.sum();
    for (; j < features.size(); ++j) sum += weights[j] * features[j];
    return sum;
  }

  void add_to(Vector<double>& weights, double factor) const {
    weights.head(features.size()) += factor * features.cast<double>();
  }
};

class SvmProblem {
 public:
  SvmProblem(const FeatureCache& features, const SvmSettings& chosen, int n_threads)
      : settings(chosen),
        weights(Vector<double>::Zero(features.n_components())),
        features_(features),
        n_threads_(n_threads) {}

  SvmSettings settings;
  std::vector<SvmExample> examples;
  Vector<double> weights;
  double intercept = 0;

  Index size() const { return static_cast<Index>(examples.size()); }
  Index n_passes() const { return n_visits_ / size(); }

  // In the dual, the squared hinge trades alpha's upper bound for a ridge.
  double ridge(const SvmExample& example) const { return settings.squared_hinge ? 0.5 / example.cost : 0; }
  double upper(const SvmExample& example) const {
    return settings.squared_hinge ? std::numeric_limits<double>::infinity() : example.cost;
  }

  // Calls visit(i, row) for i < count, in order, with the features of examples[place(i)].
  template <class Place, class Visit>
  void visit_rows(Index count, const Place& place, const Visit& visit) {
    n_visits_ += count + 1;
    for (Index begin = 0; begin < count; begin += kBatchRows) {
      check_cancelled();
      const Index n = std::min(kBatchRows, count - begin);
      for (Index i = 0; i < n; ++i) chosen_[i] = examples[place(begin + i)].row;
      features_.fetch(chosen_.data(), n, batch_, n_threads_);
      for (Index i = 0; i < n; ++i) {
        visit(begin + i, SvmRow{{batch_.rows[i], weights.size()}, batch_.rows[std::min(i + 1, n - 1)]});
      }
    }
  }

  template <class Visit>
  void visit_first_rows(Index count, const Visit& visit) {
    visit_rows(count, [](Index i) { return i; }, visit);
  }

 private:
  static constexpr Index kBatchRows = 384;

  const FeatureCache& features_;
  int n_threads_;
  Index n_visits_ = 0;
  std::vector<Index> chosen_ = std::vector<Index>(kBatchRows);
  FeatureCache::Batch batch_;
};

// Each improves the problem's state until n_passes() reaches max_passes, and says if it converged.
bool descend_coordinates(SvmProblem& problem, Index max_passes);
bool take_newton_steps(SvmProblem& problem, Index max_passes);

}  // namespace lightkern
