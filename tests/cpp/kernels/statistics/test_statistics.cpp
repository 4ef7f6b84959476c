#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "kernels/statistics/exact_statistics.hpp"
#include "kernels/statistics/feature_moments.hpp"
#include "kernels/statistics/permutations.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {
namespace {

Matrix<double> normal_matrix(Index rows, Index cols, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  Matrix<double> values(rows, cols);
  std::generate_n(values.data(), values.size(), [&] { return normal(generator); });
  return values;
}

FeatureMap<double> random_map(Index n_inputs, Index n_components, unsigned seed) {
  const Index n_angles = (n_components + 1) / 2;
  return FeatureMap<double>(FourierBasis{normal_matrix(n_inputs, n_angles, seed),
                                         Vector<double>::Zero(n_angles), Vector<double>::Zero(n_inputs),
                                         Vector<double>::Ones(n_inputs), n_components});
}

Matrix<double> shifted_features(const FeatureStream<double>& stream) {
  Matrix<double> features(stream.rows.rows(), stream.map.n_components());
  stream.map.map_block(stream.rows, features);
  return features.rowwise() - stream.shift.transpose();
}

Matrix<double> plain_cross(const Matrix<double>& a, const Matrix<double>& b) {
  return a.transpose().lazyProduct(b);
}

Matrix<double> centred_kernel(const Matrix<double>& x, KernelKind kind, double gamma) {
  Matrix<double> k(x.rows(), x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < x.rows(); ++j) {
      const Eigen::RowVectorXd step = x.row(i) - x.row(j);
      k(i, j) = std::exp(-gamma * (kind == KernelKind::gaussian ? step.squaredNorm() : step.lpNorm<1>()));
    }
  }
  k.rowwise() -= k.colwise().mean().eval();
  k.colwise() -= k.rowwise().mean().eval();
  return k;
}

}  // namespace

TEST_CASE("streamed moments equal plain sums, with any number of threads") {
  for (const Index n : {1, 129, 1301}) {
    const Matrix<double> x = normal_matrix(n, 3, 1);
    const Matrix<double> y = normal_matrix(n, 1, 2);
    const std::vector<FeatureStream<double>> streams{
        {x, random_map(3, 71, 3), Vector<double>::Constant(71, 0.1)},
        {y, random_map(1, 10, 4), Vector<double>::Zero(10)}};
    const Matrix<double> u = shifted_features(streams[0]);
    const Matrix<double> squares = u.rowwise().squaredNorm();
    const auto moments = stream_moments(streams, true, 1);
    CHECK(moments.cross.isApprox(plain_cross(u, shifted_features(streams[1]))));
    CHECK(moments.variables[0].first.isApprox(u.colwise().sum().transpose()));
    CHECK(moments.variables[0].second.isApprox(plain_cross(u, u)));
    CHECK(moments.variables[0].third.isApprox(plain_cross(u, squares)));
    CHECK(moments.variables[0].fourth == doctest::Approx(squares.squaredNorm()));
    CHECK((stream_moments(streams, false, 3).cross.array() == moments.cross.array()).all());
  }
}

TEST_CASE("exact traces equal those of the centred matrices") {
  for (const Index n : {2, 7, 64, 131}) {
    const Matrix<double> x = normal_matrix(n, 3, 5);
    const Matrix<double> y = normal_matrix(n, 2, 6);
    const Matrix<double> k = centred_kernel(x, KernelKind::gaussian, 0.3);
    const Matrix<double> l = centred_kernel(y, KernelKind::laplacian, 0.7);
    const ExactTraces traces =
        exact_traces({x, KernelKind::gaussian, 0.3}, {y, KernelKind::laplacian, 0.7}, 2);
    CHECK(traces.cross == doctest::Approx(k.cwiseProduct(l).sum()).epsilon(1e-10));
    CHECK(traces.x.trace == doctest::Approx(k.trace()).epsilon(1e-10));
    CHECK(traces.y.square == doctest::Approx(l.squaredNorm()).epsilon(1e-10));
    CHECK(traces.y.diagonal_square == doctest::Approx(l.diagonal().squaredNorm()).epsilon(1e-10));
  }
}

TEST_CASE("permutations are uniform, and stay within their strata") {
  const Strata strata({0, 3, 4, 6});
  std::map<std::vector<Index>, int> counts;
  std::vector<Index> order;
  for (Index number = 1; number <= 12000; ++number) {
    draw_permutation(strata, 7, number, order);
    ++counts[order];
  }
  CHECK(counts.size() == 3 * 2 * 2);
  for (const auto& [drawn, count] : counts) {
    CHECK(std::max({drawn[0], drawn[1], drawn[2]}) == 2);
    CHECK(drawn[3] == 3);
    CHECK(std::abs(count - 1000) < 130);
  }
}

TEST_CASE("permuted statistics equal those of the permuted rows, from features or Gram matrices") {
  constexpr Index kRows = 301;
  const Strata strata({0, 100, kRows});
  const Matrix<double> a = normal_matrix(kRows, 9, 8);
  const Matrix<double> b = normal_matrix(kRows, 5, 9);
  Matrix<double> k(kRows, kRows);
  Matrix<double> l(kRows, kRows);
  fill_gram_matrix(a, k, 2);
  fill_gram_matrix(b, l, 2);
  const Vector<double> statistics = permuted_feature_statistics(a, b, strata, {3, 0, 20}, 2);
  CHECK(statistics[0] == doctest::Approx(cross_product(a, b, 2).squaredNorm()));
  CHECK(statistics.tail(15).isApprox(permuted_gram_statistics(k, l, strata, {3, 5, 15}, 2)));
  std::vector<Index> order;
  draw_permutation(strata, 3, 19, order);
  CHECK(statistics[19] == doctest::Approx(plain_cross(a, b(order, Eigen::placeholders::all)).squaredNorm()));
}

TEST_CASE("centring leaves a constant stratum exactly zero") {
  Matrix<double> rows(5, 1);
  rows << 0.1, 0.1, 0.1, 1, 5;
  const Matrix<double> norms = centre_strata(rows, Strata({0, 3, 5}));
  CHECK(norms(0, 0) == 0);
  CHECK(norms(1, 0) == 8);
  CHECK(norms(1, 1) == 32);
}

TEST_CASE("statistics refuse shapes that do not match") {
  const Matrix<double> a = normal_matrix(4, 2, 1);
  const Matrix<double> b = normal_matrix(5, 2, 1);
  CHECK_THROWS_AS(Strata({0, 2, 2}), std::invalid_argument);
  CHECK_THROWS_AS(cross_product(a, b, 1), std::invalid_argument);
  CHECK_THROWS_AS(permuted_feature_statistics(a, a, Strata({0, 5}), {0, 0, 1}, 1), std::invalid_argument);
  CHECK_THROWS_AS(permuted_gram_statistics(a, a, Strata({0, 4}), {0, 0, 1}, 1), std::invalid_argument);
  CHECK_THROWS_AS(exact_traces({a, KernelKind::linear, 1}, {b, KernelKind::linear, 1}, 1),
                  std::invalid_argument);
}

}  // namespace lightkern
