#include "kernels/learners/decorrelation.hpp"

#include <algorithm>
#include <cmath>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "kernels/features/weighted_gram.hpp"

namespace lightkern {
namespace {

constexpr Index kWeightedRows = 64;
constexpr double kConstantVariance = 1e-9;  // keeps a constant column from dividing by zero

// Returns the objective, and replaces the covariance and the mean's drift by its derivatives by them.
double differentiate(MatrixView<double> covariance, Vector<double>& drift,
                     const DependenceObjective& objective) {
  const Index width = covariance.rows(), n_columns = objective.n_columns;
  Vector<double> traces = Vector<double>::Constant(n_columns, kConstantVariance);
  Matrix<double> pairs = Matrix<double>::Zero(n_columns, n_columns);  // |C_ij|², and then its factor
  for (Index a = 0; a < width; ++a) {
    check_cancelled();
    traces[a % n_columns] += covariance(a, a);
    for (Index b = 0; b < width; b += n_columns)
      pairs.row(a % n_columns) += covariance.row(a).segment(b, n_columns).cwiseAbs2();
  }

  double dependence = 0;
  Vector<double> by_trace = Vector<double>::Zero(n_columns);
  for (Index a = 0; a < width; ++a) {
    const double trace = traces[a % n_columns], term = objective.drift_cost * drift[a] * drift[a] / trace;
    dependence += term;
    by_trace[a % n_columns] -= term / trace;
    drift[a] *= 2 * objective.drift_cost / trace;
  }
  for (Index i = 0; i < n_columns; ++i) {
    for (Index j = 0; j < n_columns; ++j) {
      const double scale = traces[i] * traces[j], size = std::sqrt(pairs(i, j) / scale);
      const double excess = i == j ? 0 : std::max(0.0, size - objective.threshold);
      dependence += excess * excess / 2;
      by_trace[i] -= excess * size / traces[i];
      pairs(i, j) = excess > 0 ? excess / (size * scale) : 0;
    }
  }

  for (Index a = 0; a < width; ++a) {
    for (Index b = 0; b < width; b += n_columns)
      covariance.row(a).segment(b, n_columns).array() *= pairs.row(a % n_columns).array();
    covariance(a, a) = by_trace[a % n_columns];
  }
  return dependence;
}

}  // namespace

double weighted_dependence(const FeatureRows<double>& rows, const DependenceObjective& objective,
                           const Eigen::Ref<const Vector<double>>& weights, MatrixView<double> moments,
                           Eigen::Ref<Vector<double>> gradient, int n_threads) {
  const Index n = rows.n_rows(), width = rows.n_components();
  require(objective.n_columns > 0 && width % objective.n_columns == 0,
          "each column needs the same number of features");
  require(moments.rows() == width + 1 && moments.cols() == width + 1 && gradient.size() == n &&
              objective.plain_mean.size() == width,
          "the moments, mean and gradient do not fit the features");
  Matrix<double> work(width + 1, width + 1);
  weighted_gram(rows, Vector<double>::Zero(width), Matrix<double>(n, 0), weights, work, n_threads);
  moments += work;

  const Eigen::RowVectorXd mean = moments.row(width).head(width);
  auto covariance = work.topLeftCorner(width, width);
  for (Index a = 0; a < width; ++a) covariance.row(a) = moments.row(a).head(width) - mean[a] * mean;
  Vector<double> drift = mean.transpose() - objective.plain_mean;
  const double dependence = differentiate(covariance, drift, objective);

  // A row's weight moves the mean by u, its centred features, and the covariance by uᵀu.
  PackedMatrix<double> derivative;
  derivative.pack(covariance);
  parallel_for(ceil_div(n, kWeightedRows), n_threads, [&](Index task, int) {
    const Index begin = task * kWeightedRows, count = std::min(kWeightedRows, n - begin);
    Matrix<double> centred(count, width), product(count, width);
    rows.map_rows(begin, centred);
    centred.rowwise() -= mean;
    multiply<double>(centred, derivative, product);
    for (Index i = 0; i < count; ++i)
      gradient[begin + i] = centred.row(i).dot(product.row(i) + drift.transpose());
  });
  return dependence;
}

}  // namespace lightkern
