#include "kernels/statistics/exact_statistics.hpp"

#include <algorithm>

#include "common/parallel.hpp"
#include "kernels/features/ordered_reduction.hpp"

namespace lightkern {
namespace {

constexpr Index kTileSize = 8 * ExactKernel::kAlignment;

RowRange tile_from(Index begin, Index n) { return {begin, std::min(n, begin + kTileSize)}; }

// Sums of two kernel matrices K and L over a band of rows and its mirror image.
struct BandSums {
  Eigen::Array3d products;  // of K K, L L and K L
  Matrix<double> row_sums;  // 2 x n
};

void sum_band(const ExactKernel& x, const ExactKernel& y, RowRange rows, BandSums& sums,
              Matrix<double>& diagonals) {
  sums.products.setZero();
  sums.row_sums.setZero(2, x.size());
  Matrix<double> x_tile(kTileSize, kTileSize);
  Matrix<double> y_tile(kTileSize, kTileSize);
  for (Index begin = rows.begin; begin < x.size(); begin += kTileSize) {
    const RowRange columns = tile_from(begin, x.size());
    const bool mirrored = begin != rows.begin;
    x.fill_tile(rows, columns, x_tile);
    y.fill_tile(rows, columns, y_tile);
    Eigen::Array3d products = Eigen::Array3d::Zero();
    for (Index i = 0; i < rows.size(); ++i) {
      const auto k = x_tile.row(i).head(columns.size());
      const auto l = y_tile.row(i).head(columns.size());
      products += Eigen::Array3d(k.squaredNorm(), l.squaredNorm(), k.dot(l));
      sums.row_sums(0, rows.begin + i) += k.sum();
      sums.row_sums(1, rows.begin + i) += l.sum();
      if (mirrored) {
        sums.row_sums.row(0).segment(begin, columns.size()) += k;
        sums.row_sums.row(1).segment(begin, columns.size()) += l;
      } else {
        diagonals(0, rows.begin + i) = k(i);
        diagonals(1, rows.begin + i) = l(i);
      }
    }
    sums.products += mirrored ? 2 * products : 1 * products;
  }
}

}  // namespace

ExactTraces exact_traces(const ExactKernel& x, const ExactKernel& y, int n_threads) {
  require(x.size() == y.size() && x.size() > 0, "the variables must have the same rows, and some");
  BandSums total{Eigen::Array3d::Zero(), Matrix<double>::Zero(2, x.size())};
  Matrix<double> diagonals(2, x.size());
  reduce_in_order<BandSums>(
      x.size(), kTileSize, total.row_sums.size() * Index{sizeof(double)}, n_threads,
      [&](RowRange rows, BandSums& band, int /*worker*/) { sum_band(x, y, rows, band, diagonals); },
      [&](const BandSums& band) {
        total.products += band.products;
        total.row_sums += band.row_sums;
      });

  const auto n = static_cast<double>(x.size());
  const Matrix<double> means = total.row_sums / n;
  // tr(KHLH) = sum(K L) - 2 n k.l + sum(k) sum(l), with k and l the row means.
  const auto centred = [&](double product, Index a, Index b) {
    return product - (2 * n * means.row(a).dot(means.row(b))) + (means.row(a).sum() * means.row(b).sum());
  };
  const auto traces = [&](Index v) {
    const Eigen::ArrayXd diagonal =
        (diagonals.row(v) - 2 * means.row(v)).transpose().array() + means.row(v).mean();
    return KernelTraces{diagonal.sum(), centred(total.products[v], v, v), diagonal.square().sum(), diagonal};
  };
  return {centred(total.products[2], 0, 1), traces(0), traces(1)};
}

void fill_kernel_matrix(const ExactKernel& kernel, MatrixView<double> out, int n_threads) {
  const Index n = kernel.size();
  require(out.rows() == n && out.cols() == n, "the output must be n x n");
  parallel_for(ceil_div(n, kTileSize), n_threads, [&](Index band, int /*worker*/) {
    const RowRange rows = tile_from(band * kTileSize, n);
    Matrix<double> tile(kTileSize, kTileSize);
    for (Index begin = rows.begin; begin < n; begin += kTileSize) {
      const RowRange columns = tile_from(begin, n);
      kernel.fill_tile(rows, columns, tile);
      const auto values = tile.topLeftCorner(rows.size(), columns.size());
      out.block(rows.begin, begin, rows.size(), columns.size()) = values;
      out.block(begin, rows.begin, columns.size(), rows.size()) = values.transpose();
    }
  });
}

}  // namespace lightkern
