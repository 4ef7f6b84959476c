#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/features/feature_rows.hpp"
#include "kernels/features/sincos.hpp"

using namespace lightkern;

namespace {

FourierBasis random_basis(Index n_inputs, Index n_angles, Index n_components) {
  return {2 * Matrix<double>::Random(n_inputs, n_angles), 3 * Vector<double>::Random(n_angles),
          Vector<double>::Random(n_inputs), Vector<double>::Random(n_inputs).array() + 2, n_components};
}

Matrix<double> scalar_features(const FourierBasis& basis, const Matrix<double>& x) {
  const Index n_pairs = basis.n_components - basis.phases.size();
  Matrix<double> features(x.rows(), basis.n_components);
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < basis.phases.size(); ++j) {
      double angle = basis.phases[j];
      for (Index k = 0; k < x.cols(); ++k)
        angle += (x(i, k) - basis.centre[k]) / basis.scale[k] * basis.frequencies(k, j);
      features(i, j < n_pairs ? j : n_pairs + j) = std::cos(angle);
      if (j < n_pairs) features(i, n_pairs + j) = std::sin(angle);
    }
  }
  return features * std::sqrt(2.0 / static_cast<double>(basis.n_components));
}

}  // namespace

TEST_CASE_TEMPLATE("sines and cosines equal the library's, at odd lengths, misaligned and far out", T, float,
                   double) {
  for (const Index n : {1, 3, 8, 13, 4001}) {
    for (const T reach : {T(1), T(1e4), T(1e12)}) {
      const Vector<T> turns = reach * Vector<T>::Random(n + 1);
      Vector<T> cosines = Vector<T>::Zero(n + 2), sines = cosines, in_place = turns;
      sincos_turns<T>(turns.data() + 1, cosines.data() + 1, sines.data() + 1, n, 2);
      cos_turns<T>(in_place.data() + 1, in_place.data() + 1, n, 2);
      double error = 0;
      for (Index i = 1; i <= n; ++i) {
        const double angle = kRadiansPerTurn * std::remainder(static_cast<double>(turns[i]), 1.0);
        error = std::max(
            {error, std::abs(cosines[i] / 2 - std::cos(angle)), std::abs(sines[i] / 2 - std::sin(angle))});
      }
      CHECK(error < 6 * std::numeric_limits<T>::epsilon());
      CHECK(in_place.tail(n) == cosines.segment(1, n));
      CHECK((cosines[0] == 0 && cosines[n + 1] == 0 && sines[n + 1] == 0));
    }
  }
}

TEST_CASE_TEMPLATE("the feature map equals a scalar one, and stays inside a wider buffer", T, float, double) {
  for (const Index n_components : {19, 37, 38}) {
    const FourierBasis basis = random_basis(7, 19, n_components);
    const Matrix<T> x = Matrix<T>::Random(203, 7);
    Matrix<T> out = Matrix<T>::Constant(203, n_components + 2, 9);
    FeatureMap<T>(basis).map_block(x, out.middleCols(1, n_components));
    const Matrix<double> error = out.middleCols(1, n_components).template cast<double>() -
                                 scalar_features(basis, x.template cast<double>());
    CHECK(error.cwiseAbs().maxCoeff() < 30 * std::numeric_limits<T>::epsilon());
    CHECK(((out.col(0).array() == 9).all() && (out.rightCols(1).array() == 9).all()));
  }
}

TEST_CASE("sparse rows equal scalar features, and damaged ones are refused") {
  FourierBasis basis = random_basis(3, 5, 9);
  basis.centre.setZero();
  basis.scale.setOnes();
  const Eigen::Map<const Matrix<double>> frequencies(basis.frequencies.data(), 3, 5);
  const std::vector<double> values{2, -1, 4};
  std::vector<std::int64_t> columns{0, 2, 1}, starts{0, 2, 2, 3};
  const CsrView<double> x{values.data(), columns.data(), 3, starts.data(), 3};
  Matrix<double> out(3, 9);
  transform<double>(SparseFeatureRows<double>(frequencies, basis.phases, 9, x), out, 2);
  CHECK(out.isApprox(scalar_features(basis, Matrix<double>{{2, 0, -1}, {0, 0, 0}, {0, 4, 0}}), 1e-13));
  columns[1] = 3;
  CHECK_THROWS_AS(SparseFeatureRows<double>(frequencies, basis.phases, 9, x), std::invalid_argument);
  columns[1] = 2;
  starts[3] = 4;
  CHECK_THROWS_AS(SparseFeatureRows<double>(frequencies, basis.phases, 9, x), std::invalid_argument);
}

TEST_CASE("the feature map refuses wrong shapes and NaN") {
  const FeatureMap<double> map(random_basis(2, 4, 8));
  Matrix<double> out(1, 8);
  CHECK_THROWS_AS(map.map_block(Matrix<double>{{1, 2, 3}}, out), std::invalid_argument);
  CHECK_THROWS_AS(map.map_block(Matrix<double>{{1, std::nan("")}}, out), std::invalid_argument);
  CHECK_THROWS_AS(random_basis(2, 4, 9).check(), std::invalid_argument);
}
