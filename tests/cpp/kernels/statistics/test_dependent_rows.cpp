#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <stdexcept>

#include "kernels/statistics/groups.hpp"
#include "kernels/statistics/permutations.hpp"
#include "kernels/statistics/shifts.hpp"

namespace lightkern {
namespace {

Matrix<double> irregular_series(Index rows, Index cols, double start) {
  return Matrix<double>::NullaryExpr(rows, cols, [&](Index t, Index k) {
    return std::sin(start + static_cast<double>((t * t) + (7 * k * t) + k));
  });
}

// The flattened sum of a[t]' b[(t + shift) % circle], scaled up for the pairs that fall on padding.
Eigen::RowVectorXd plain_shifted_product(const Matrix<double>& a, const Matrix<double>& b, Index shift,
                                         Index circle) {
  Matrix<double> sum = Matrix<double>::Zero(a.cols(), b.cols());
  double n_pairs = 0;
  for (Index t = 0; t < a.rows(); ++t) {
    if ((t + shift) % circle >= b.rows()) continue;
    sum += a.row(t).transpose().lazyProduct(b.row((t + shift) % circle));
    ++n_pairs;
  }
  return Eigen::RowVectorXd::Map(sum.data(), sum.size()) * std::sqrt(static_cast<double>(a.rows()) / n_pairs);
}

}  // namespace

TEST_CASE("shifted cross products equal plain sums, at any stride and with any number of threads") {
  for (const auto& [n_rows, stride] :
       std::map<Index, Index>{{1, 1}, {13, 1}, {32, 1}, {50, 3}, {1501, 151}}) {
    const Matrix<double> a = irregular_series(n_rows, 3, 1);
    const Matrix<double> b = irregular_series(n_rows, 2, 2);
    const Index n_shifts = ceil_div(n_rows, stride);
    const Matrix<double> products = shifted_cross_products(a, b, Strata({0, n_rows}), {n_rows}, n_shifts, 1);
    for (Index k = 0; k < n_shifts; ++k) {
      CHECK((products.row(k) - plain_shifted_product(a, b, k * stride, n_shifts * stride)).norm() < 1e-9);
    }
    CHECK(products == shifted_cross_products(a, b, Strata({0, n_rows}), {n_rows}, n_shifts, 3));
  }
}

TEST_CASE("each stratum is shifted by the same share of its circle") {
  const Matrix<double> a = irregular_series(29, 2, 3);
  const Matrix<double> b = irregular_series(29, 3, 4);
  const Matrix<double> products = shifted_cross_products(a, b, Strata({0, 12, 23, 29}), {12, 12, 6}, 12, 1);
  const Eigen::RowVectorXd expected =
      plain_shifted_product(a.topRows(12), b.topRows(12), 4, 12) +
      plain_shifted_product(a.middleRows(12, 11), b.middleRows(12, 11), 4, 12) +
      plain_shifted_product(a.bottomRows(6), b.bottomRows(6), 2, 6);
  CHECK((products.row(4) - expected).norm() < 1e-10);
  CHECK_THROWS_AS(shifted_cross_products(a, b, Strata({0, 29}), {28}, 4, 1), std::invalid_argument);
}

TEST_CASE("lagged products stay within their strata") {
  const Matrix<double> a = Eigen::VectorXd::LinSpaced(6, 1, 6);
  const Strata strata({0, 3, 4, 6});
  CHECK(stratum_cross_products(a, a, strata, 1, 3, 2) == Eigen::Vector3d((1 * 2) + (2 * 3), 0, 5 * 6));
  CHECK(stratum_cross_products(a, a.cwiseAbs2(), strata, -2, 1, 1)(0, 0) == 3 * 1);
}

TEST_CASE("flips give each pattern of signs alike") {
  const Matrix<double> terms = Eigen::Vector3d(1, 2, 4);
  const Vector<double> statistics = flipped_statistics(terms, {5, 0, 4001}, 2);
  CHECK(statistics[0] == 49);
  for (const double square : {1, 9, 25, 49})
    CHECK(std::abs((statistics.array() == square).count() - 1000) < 120);
  CHECK(flipped_statistics(terms, {5, 100, 7}, 1) == statistics.segment(100, 7));
}

}  // namespace lightkern
