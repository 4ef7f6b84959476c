// A linear support vector machine on features.
#pragma once

#include <cstdint>

#include "kernels/features/feature_cache.hpp"

namespace lightkern {

struct SvmSettings {
  bool squared_hinge = false;
  double tolerance = 1e-2;  // on every row's margin condition
  Index max_passes = 1000;  // the work limit, in visits to each row
  double mean_square = 1;   // roughly, of a row's norm; it affects the speed alone
  std::uint64_t seed = 0;
};

struct SvmSolution {
  Vector<double> weights;
  double intercept = 0;
  Index n_passes = 0;
  bool converged = false;
};

inline constexpr std::int64_t kAllOtherClasses = -1;

// Minimises |w|² / 2 + Σ costs[i] loss(1 - y[i] (w·features[i] + b)), with no penalty on b, over the
// rows labelled `positive` (y = 1) and `negative` (y = -1).
SvmSolution solve_svm(const FeatureCache& features, const Eigen::Ref<const Vector<std::int64_t>>& labels,
                      const Eigen::Ref<const Vector<double>>& costs, std::int64_t positive,
                      std::int64_t negative, const SvmSettings& settings, int n_threads);

}  // namespace lightkern
