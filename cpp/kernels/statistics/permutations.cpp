#include "kernels/statistics/permutations.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <utility>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/product.hpp"
#include "kernels/statistics/random_indexes.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {
namespace {

constexpr Index kPermutedRows = 128;

void check_range(PermutationRange range) {
  require(range.first >= 0 && range.count >= 0, "the range of permutations must not be negative");
}

// Several permuted copies of a narrow b stand side by side, to make one product of useful width.
Index permutations_per_product(Index n_rows, Index width) {
  constexpr Index kUsefulWidth = 48;
  constexpr Index kMostIndexes = 1U << 22U;
  return std::max<Index>(1, std::min(kUsefulWidth / width, kMostIndexes / n_rows));
}

Matrix<double> permuted_products(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                 const std::vector<std::vector<Index>>& orders) {
  const auto count = static_cast<Index>(orders.size());
  Matrix<double> products = Matrix<double>::Zero(a.cols(), count * b.cols());
  Matrix<double> gathered(kPermutedRows, count * b.cols());
  PackedMatrix<double> packed;
  for (Index begin = 0; begin < a.rows(); begin += kPermutedRows) {
    const Index n = std::min(kPermutedRows, a.rows() - begin);
    for (Index p = 0; p < count; ++p) {
      for (Index i = 0; i < n; ++i) {
        gathered.row(i).segment(p * b.cols(), b.cols()) = b.row(orders[p][begin + i]);
      }
    }
    add_cross_product<double>(a.middleRows(begin, n), gathered.topRows(n), packed, products);
  }
  return products;
}

// The sum over j < n of k[j] l[order[j]].
double gathered_dot(const double* k, const double* l, const Index* order, Index n) {
  constexpr Index kChains = 4;
  std::array<double, kChains> sums{};
  Index j = 0;
  for (; j + kChains <= n; j += kChains) {
    for (Index c = 0; c < kChains; ++c) sums[c] += k[j + c] * l[order[j + c]];
  }
  for (; j < n; ++j) sums[0] += k[j] * l[order[j]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

void draw_permutation(const Strata& strata, std::uint64_t seed, Index number, std::vector<Index>& order) {
  constexpr Index kRowsBetweenChecks = 1U << 16U;
  order.resize(static_cast<std::size_t>(strata.n_rows()));
  std::iota(order.begin(), order.end(), Index{0});
  if (number == 0) return;
  RandomIndexes generator(seed, static_cast<std::uint64_t>(number));
  for (Index s = 0; s < strata.count(); ++s) {
    const RowRange rows = strata[s];
    for (Index i = rows.begin + 1; i < rows.end; ++i) {
      if (i % kRowsBetweenChecks == 0) check_cancelled();
      std::swap(order[i], order[rows.begin + generator.below(i - rows.begin + 1)]);
    }
  }
}

Vector<double> permuted_feature_statistics(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                           const Strata& strata, PermutationRange range, int n_threads) {
  check_range(range);
  require(a.rows() == strata.n_rows() && b.rows() == strata.n_rows() && a.cols() > 0 && b.cols() > 0,
          "both variables need columns, and the strata must cover their rows");
  const Index batch = permutations_per_product(b.rows(), b.cols());
  Vector<double> statistics(range.count);
  parallel_for(ceil_div(range.count, batch), n_threads, [&](Index task, int /*worker*/) {
    const Index first = task * batch;
    const Index count = std::min(batch, range.count - first);
    std::vector<std::vector<Index>> orders(static_cast<std::size_t>(count));
    for (Index p = 0; p < count; ++p) {
      draw_permutation(strata, range.seed, range.first + first + p, orders[p]);
    }
    const Matrix<double> products = permuted_products(a, b, orders);
    for (Index p = 0; p < count; ++p) {
      statistics[first + p] = products.middleCols(p * b.cols(), b.cols()).squaredNorm();
    }
  });
  return statistics;
}

Vector<double> permuted_gram_statistics(ConstMatrixView<double> k, ConstMatrixView<double> l,
                                        const Strata& strata, PermutationRange range, int n_threads) {
  check_range(range);
  const Index n = strata.n_rows();
  require(k.rows() == n && k.cols() == n && l.rows() == n && l.cols() == n,
          "both matrices must be n x n, for strata of n rows");
  Vector<double> statistics(range.count);
  parallel_for(range.count, n_threads, [&](Index task, int /*worker*/) {
    std::vector<Index> order;
    draw_permutation(strata, range.seed, range.first + task, order);
    double sum = 0;
    for (Index i = 0; i < n; ++i) {
      if (i % kPermutedRows == 0) check_cancelled();
      sum += (2 * gathered_dot(k.row(i).data(), l.row(order[i]).data(), order.data(), i)) +
             (k(i, i) * l(order[i], order[i]));
    }
    statistics[task] = sum;
  });
  return statistics;
}

Vector<double> flipped_statistics(ConstMatrixView<double> rows, PermutationRange range, int n_threads) {
  constexpr Index kDrawsPerProduct = 48;
  check_range(range);
  require(rows.size() > 0, "there must be rows to flip");
  PackedMatrix<double> packed;
  packed.pack(rows);
  Vector<double> statistics(range.count);
  parallel_for(ceil_div(range.count, kDrawsPerProduct), n_threads, [&](Index task, int /*worker*/) {
    const Index first = task * kDrawsPerProduct;
    const Index count = std::min(kDrawsPerProduct, range.count - first);
    Matrix<double> signs = Matrix<double>::Ones(count, rows.rows());
    for (Index draw = 0; draw < count; ++draw) {
      const Index number = range.first + first + draw;
      if (number == 0) continue;
      RandomIndexes generator(range.seed, static_cast<std::uint64_t>(number));
      for (double& sign : signs.row(draw)) sign = static_cast<double>((2 * generator.below(2)) - 1);
    }
    Matrix<double> sums(count, rows.cols());
    multiply<double>(signs, packed, sums);
    statistics.segment(first, count) = sums.rowwise().squaredNorm();
    check_cancelled();
  });
  return statistics;
}

}  // namespace lightkern
