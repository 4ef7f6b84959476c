#include <doctest/doctest.h>

#include <cmath>

#include "kernels/features/weighted_gram.hpp"
#include "kernels/learners/decorrelation.hpp"
#include "kernels/learners/svm_problem.hpp"

using namespace lightkern;

namespace {

FourierBasis paired_basis(const Matrix<double>& frequencies) {
  return {frequencies, Vector<double>::Zero(frequencies.cols()), Vector<double>::Zero(frequencies.rows()),
          Vector<double>::Ones(frequencies.rows()), 2 * frequencies.cols()};
}

template <class T>
Matrix<double> all_features(const FeatureRows<T>& rows) {
  Matrix<T> features(rows.n_rows(), rows.n_components());
  rows.map_rows(0, features);
  return features.template cast<double>();
}

}  // namespace

TEST_CASE_TEMPLATE("the streamed Gram matrix equals a sum over rows, on any number of threads", T, float,
                   double) {
  for (const Index n : {1, 7, 2311}) {
    const Matrix<T> x = Matrix<T>::Random(n, 3);
    const DenseFeatureRows<T> rows(paired_basis(3 * Matrix<double>::Random(3, 29)), x);
    const Vector<double> shift = 0.1 * Vector<double>::Random(58),
                         weights = Vector<double>::Random(n).cwiseAbs();
    const Matrix<double> targets = Matrix<double>::Random(n, 2), features = all_features(rows);
    Matrix<double> expected = Matrix<double>::Zero(59, 61), one(59, 61), three(59, 61);
    for (Index i = 0; i < n; ++i) {
      Eigen::RowVectorXd z(61);
      z << features.row(i) - shift.transpose(), 1, targets.row(i);
      for (Index a = 0; a < 59; ++a) expected.row(a) += weights[i] * z[a] * z;
    }
    weighted_gram<T>(rows, shift, targets, weights, one, 1);
    weighted_gram<T>(rows, shift, targets, weights, three, 3);
    CHECK(one.isApprox(expected, 100 * std::numeric_limits<T>::epsilon()));
    CHECK(one == three);
  }
}

TEST_CASE("both SVM solvers close the duality gap, with half the rows recomputed") {
  constexpr Index kRows = 500;
  const Matrix<double> x = Matrix<double>::Random(kRows, 3);
  const DenseFeatureRows<double> rows(paired_basis(3 * Matrix<double>::Random(3, 21)), x);
  const Matrix<double> features = all_features(rows);
  Matrix<float> storage(kRows / 2, 42);
  const FeatureCache cache(rows, Vector<double>::Zero(42), storage, 2);
  for (const bool squared : {false, true}) {
    for (const auto solve : {descend_coordinates, take_newton_steps}) {
      SvmProblem problem(cache, {squared, 1e-6, 100000, 1, 0}, 2);
      for (Index i = 0; i < kRows; ++i)
        problem.examples.push_back({i, (x(i, 0) > 0.3) == (i % 9 > 0) ? 1.0 : -1.0, i % 2 == 0 ? 0.5 : 2});
      REQUIRE(solve(problem, 100000));
      Vector<double> from_alphas = Vector<double>::Zero(42);
      double primal = problem.weights.squaredNorm() / 2, dual = 0, imbalance = 0;
      for (const SvmExample& example : problem.examples) {
        const double slack = std::max(
            0.0, 1 - example.sign * (features.row(example.row).dot(problem.weights) + problem.intercept));
        primal += example.cost * (squared ? slack * slack : slack);
        dual += example.alpha - (squared ? example.alpha * example.alpha / (4 * example.cost) : 0);
        from_alphas += example.alpha * example.sign * features.row(example.row).transpose();
        imbalance += example.alpha * example.sign;
      }
      CHECK(dual - from_alphas.squaredNorm() / 2 == doctest::Approx(primal).epsilon(1e-6));
      CHECK(std::abs(imbalance) < 1e-4);
    }
  }
}

TEST_CASE("the dependence's gradient matches finite differences") {
  constexpr Index kRows = 70;
  Matrix<double> x = Matrix<double>::Random(kRows, 3);
  x.col(1) += x.col(0);
  const DenseFeatureRows<double> rows(
      paired_basis(Matrix<double>{{1, 0, 0, 2, 0, 0}, {0, 0.7, 0, 0, 3, 0}, {0, 0, 1, 0, 0, 2}}), x);
  Vector<double> weights = Vector<double>::Random(kRows).array() + 2, gradient(kRows), unused(kRows);
  weights /= weights.sum();
  const auto dependence = [&](const Vector<double>& at, Vector<double>& slopes) {
    Matrix<double> moments = Matrix<double>::Zero(13, 13);
    return weighted_dependence(rows, {3, 0.05, 0.7, Vector<double>::Constant(12, 0.1)}, at, moments, slopes,
                               2);
  };
  CHECK(dependence(weights, gradient) > 0.01);
  for (Index i = 1; i < kRows; ++i) {
    const Vector<double> step = 1e-6 * (Vector<double>::Unit(kRows, i) - Vector<double>::Unit(kRows, 0));
    const double slope = (dependence(weights + step, unused) - dependence(weights - step, unused)) / 2e-6;
    CHECK(gradient[i] - gradient[0] == doctest::Approx(slope).epsilon(1e-7));
  }
}
