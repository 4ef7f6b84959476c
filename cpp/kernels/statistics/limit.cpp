#include "kernels/statistics/limit.hpp"

#include <algorithm>
#include <cmath>

namespace lightkern {
namespace {

constexpr double kRoundingOfTrace = 1e-15;
constexpr int kMostNewtonSteps = 100;
// Closer to the mean than this, the saddlepoint formula is 0/0 and its limit takes over.
constexpr double kNearTheMean = 1e-3;
constexpr double kRootOfTwoPi = 2.5066282746310002;

}  // namespace

// Cholesky's factorisation with pivoting gives scatter = FᵀF, whose eigenvalues are those of FFᵀ.
std::optional<Matrix<double>> compress_scatter(ConstMatrixView<double> scatter) {
  require(scatter.rows() == scatter.cols() && scatter.rows() > 0, "a scatter matrix must be square");
  Matrix<double> factor(scatter.rows() / 2, scatter.cols());
  Vector<double> unexplained = scatter.diagonal();
  const double negligible = kRoundingOfTrace * unexplained.sum();
  for (Index rank = 0; rank < factor.rows(); ++rank) {
    Index pivot = 0;
    const double largest = unexplained.maxCoeff(&pivot);
    if (largest <= negligible) {
      // Sums of float32 leave a scatter with negative eigenvalues, whose factor is wrong.
      if (unexplained.minCoeff() < -negligible) break;
      return factor.topRows(rank).lazyProduct(factor.topRows(rank).transpose());
    }
    factor.row(rank) = scatter.row(pivot);
    for (Index earlier = 0; earlier < rank; ++earlier)
      factor.row(rank) -= factor(earlier, pivot) * factor.row(earlier);
    factor.row(rank) /= std::sqrt(largest);
    unexplained -= factor.row(rank).cwiseAbs2().transpose();
  }
  return std::nullopt;
}

double saddlepoint_tail(double value, const Eigen::Ref<const Vector<double>>& weights,
                        const Eigen::Ref<const Vector<double>>& degrees) {
  require(weights.size() == degrees.size() && weights.size() > 0, "each weight needs its degrees of freedom");
  const auto w = weights.array(), d = degrees.array();
  // Solve K'(t) = value for s = 1 − 2t, K being the cumulant generating function. 1/K' is concave
  // in s, so Newton's method climbs to the root from the bound that the largest weight gives.
  double s = d[std::max_element(weights.begin(), weights.end()) - weights.begin()] / value, curvature = 0;
  Eigen::ArrayXd tilted;
  for (int n_steps = 0; n_steps < kMostNewtonSteps; ++n_steps) {
    tilted = w / (1 - w + w * s);
    const double slope = (d * tilted).sum();
    curvature = (d * tilted.square()).sum();
    const double step = (slope / value - 1) * slope / curvature;
    if (std::abs(step) <= 1e-14 * s) break;
    s += step;
  }
  double deviance = 0;
  for (Index term = 0; term < tilted.size(); ++term) {
    const double excess = (1 - s) * tilted[term];
    deviance += d[term] * (excess - std::log1p(std::max(excess, -1 + 1e-16)));
  }
  const double root = std::copysign(std::sqrt(std::max(deviance, 0.0)), 1 - s);
  const double correction = std::abs(root) < kNearTheMean
                                ? -8 * (d * w.cube()).sum() / std::pow(2 * (d * w.square()).sum(), 1.5) / 6
                                : 1 / ((1 - s) * std::sqrt(curvature / 2)) - 1 / root;
  return std::erfc(root / std::sqrt(2.0)) / 2 + correction * std::exp(-root * root / 2) / kRootOfTwoPi;
}

}  // namespace lightkern
