#include "kernels/learners/linear_svm.hpp"

#include "kernels/learners/svm_problem.hpp"

namespace lightkern {

SvmSolution solve_svm(const FeatureCache& features, const Eigen::Ref<const Vector<std::int64_t>>& labels,
                      const Eigen::Ref<const Vector<double>>& costs, std::int64_t positive,
                      std::int64_t negative, const SvmSettings& settings, int n_threads) {
  require(labels.size() == features.n_rows() && costs.size() == features.n_rows(),
          "each row needs a label and a cost");
  require(settings.max_passes > 0, "the solver needs at least one pass");
  SvmProblem problem(features, settings, n_threads);
  std::vector<SvmExample>& examples = problem.examples;
  std::size_t n_positive = 0;
  for (Index i = 0; i < labels.size(); ++i) {
    const bool takes_part = labels[i] == positive || labels[i] == negative || negative == kAllOtherClasses;
    if (!takes_part || !(costs[i] >= std::numeric_limits<double>::min())) continue;
    examples.push_back({i, labels[i] == positive ? 1.0 : -1.0, costs[i]});
    n_positive += labels[i] == positive ? 1 : 0;
  }
  if (n_positive == 0 || n_positive == examples.size()) {
    const double winner = n_positive > 0 ? 1 : -1;
    return {problem.weights, examples.empty() ? 0 : winner, 1, true};
  }
  // Coordinate descent is the quickest on most problems, but needs passes in proportion to the cost
  // where classes overlap. Newton's method does not, so it takes over from there.
  constexpr Index kCoordinatePasses = 40;
  const bool converged = descend_coordinates(problem, std::min(kCoordinatePasses, settings.max_passes)) ||
                         take_newton_steps(problem, settings.max_passes);
  return {problem.weights, problem.intercept, std::clamp<Index>(problem.n_passes(), 1, settings.max_passes),
          converged};
}

}  // namespace lightkern
