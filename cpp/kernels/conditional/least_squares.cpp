#include "kernels/conditional/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/product.hpp"
#include "kernels/conditional/spline_products.hpp"

namespace lightkern {
namespace {

constexpr Index kRegressionRows = 120;
// Triangular products run in panels this wide: narrow ones waste less below the diagonal.
constexpr Index kRegressionColumns = 24;
constexpr double kRowsOfOnePair = 1000;
constexpr Index kMaxChunks = 32;
constexpr Index kWidestGathered = 48;

// A split of the rows that depends on their number alone. Each chunk needs square sums of its own,
// so chunks grow in length as well as in number. They come in pairs, which threads share evenly.
struct Chunks {
  explicit Chunks(Index rows)
      : n_rows(rows),
        count(std::clamp<Index>(2 * std::lround(std::sqrt(rows / kRowsOfOnePair)), 1, kMaxChunks)) {}
  Index start(Index chunk) const { return n_rows * chunk / count; }

  Index n_rows;
  Index count;
};

Index whole_strips(Index n_columns) { return ceil_div(n_columns, kSplineStrip) * kSplineStrip; }

// A design's sparse splines, and the rest of its columns moved together.
struct SplitDesign {
  struct Splines {
    const SplineRegressors* regressors;
    Index column;  // of the first one, in the design

    Index width() const { return regressors->width(); }
    bool reach(Index first) const { return column + width() > first; }
  };

  SplitDesign(const Design& design, bool skips_zeros) : n_rows(design.n_rows()) {
    Index column = 0;
    for (const auto& part : design.parts()) {
      if (skips_zeros && part->as_sparse() != nullptr) {
        sparse.push_back({part->as_sparse(), column});
      } else {
        dense.push_back(part.get());
        for (Index offset = 0; offset < part->width(); ++offset) dense_columns.push_back(column + offset);
      }
      column += part->width();
    }
  }

  Index dense_width() const { return static_cast<Index>(dense_columns.size()); }

  void fill_dense(Index first_row, MatrixView<double> out) const {
    Index column = 0;
    for (const Regressors* part : dense) {
      part->fill(first_row, out.middleCols(column, part->width()));
      column += part->width();
    }
  }

  Index n_rows;
  std::vector<Splines> sparse;
  std::vector<const Regressors*> dense;
  std::vector<Index> dense_columns;  // where each lies in the design
};

// Sums of products with Ψ = [the dense columns, the targets].
struct DenseSums {
  Matrix<double> of_dense;                 // its upper triangle
  std::vector<Matrix<double>> of_splines;  // for each of the sparse parts

  void operator+=(const DenseSums& other) {
    of_dense += other.of_dense;
    for (std::size_t part = 0; part < of_splines.size(); ++part) of_splines[part] += other.of_splines[part];
  }
};

// Leaves out products of two columns that both lie before the design's column `first`.
DenseSums sum_dense_products(const SplitDesign& design, ConstMatrixView<double> targets, Index first,
                             Index begin, Index end) {
  const std::vector<Index>& columns = design.dense_columns;
  const Index width = design.dense_width(), total = width + targets.cols(), padded = whole_strips(total);
  const Index first_dense = std::lower_bound(columns.begin(), columns.end(), first) - columns.begin();
  DenseSums sums{Matrix<double>::Zero(width, total - first_dense), {}};
  for (const auto& splines : design.sparse) sums.of_splines.emplace_back().setZero(splines.width(), padded);

  Matrix<double> buffer = Matrix<double>::Zero(kRegressionRows, spread_stride<double>(padded));
  PackedMatrix<double> packed;
  for (Index row = begin; row < end; row += kRegressionRows) {
    auto block = buffer.topLeftCorner(std::min(kRegressionRows, end - row), padded);
    design.fill_dense(row, block.leftCols(width));
    block.middleCols(width, targets.cols()) = targets.middleRows(row, block.rows());
    for (Index column = first_dense; column < total; column += kRegressionColumns) {
      check_cancelled();
      const Index n_columns = std::min(kRegressionColumns, total - column);
      const Index depth = std::min(width, column + n_columns);
      packed.pack(block.middleCols(column, n_columns));
      multiply_transposed(block.leftCols(depth), packed,
                          sums.of_dense.block(0, column - first_dense, depth, n_columns), Write::add);
    }
    for (std::size_t part = 0; part < design.sparse.size(); ++part) {
      const auto& splines = design.sparse[part];
      const Index wanted = splines.reach(first) ? padded : padded - first_dense / kSplineStrip * kSplineStrip;
      add_transposed_product(*splines.regressors, row, block.rightCols(wanted),
                             sums.of_splines[part].rightCols(wanted));
    }
  }
  return sums;
}

// The upper triangle of Φᵀ[Φ, targets], of which only the columns from `first` on are kept.
struct UpperTriangle {
  MatrixView<double> kept;
  Index first;

  void set(Index one, Index other, double value) {
    const auto [row, column] = std::minmax(one, other);
    if (column >= first) kept(row, column - first) = value;
  }
};

void write_dense_products(const SplitDesign& design, ConstMatrixView<double> targets, UpperTriangle out,
                          int n_threads) {
  const Chunks chunks(design.n_rows);
  std::vector<DenseSums> by_chunk(chunks.count);
  parallel_for(chunks.count, n_threads, [&](Index chunk, int /*worker*/) {
    by_chunk[chunk] =
        sum_dense_products(design, targets, out.first, chunks.start(chunk), chunks.start(chunk + 1));
  });
  DenseSums& sums = by_chunk[0];
  for (Index chunk = 1; chunk < chunks.count; ++chunk) sums += by_chunk[chunk];

  std::vector<Index> columns = design.dense_columns;
  for (Index target = 0; target < targets.cols(); ++target) columns.push_back(out.kept.rows() + target);
  const auto total = static_cast<Index>(columns.size());
  const Index first_dense = total - sums.of_dense.cols();
  for (Index row = 0; row < design.dense_width(); ++row) {
    for (Index column = std::max(row, first_dense); column < total; ++column) {
      out.set(columns[row], columns[column], sums.of_dense(row, column - first_dense));
    }
  }
  for (std::size_t part = 0; part < design.sparse.size(); ++part) {
    for (Index row = 0; row < design.sparse[part].width(); ++row) {
      for (Index column = 0; column < total; ++column) {
        out.set(design.sparse[part].column + row, columns[column], sums.of_splines[part](row, column));
      }
    }
  }
}

void write_sparse_products(const SplitDesign& design, UpperTriangle out, int n_threads) {
  const auto n_parts = static_cast<Index>(design.sparse.size());
  parallel_for(n_parts * n_parts, n_threads, [&](Index task, int /*worker*/) {
    const auto &left = design.sparse[task / n_parts], &right = design.sparse[task % n_parts];
    if (left.column > right.column || !right.reach(out.first)) return;
    const Matrix<double> product = transposed_product(*left.regressors, *right.regressors);
    for (Index row = 0; row < product.rows(); ++row) {
      for (Index column = 0; column < product.cols(); ++column) {
        out.set(left.column + row, right.column + column, product(row, column));
      }
    }
  });
}

}  // namespace

void normal_equations(const Design& design, ConstMatrixView<double> targets, MatrixView<double> out,
                      int n_threads) {
  const Index width = design.width(), first = width + targets.cols() - out.cols();
  require(targets.rows() == design.n_rows(), "the targets have another number of rows");
  require(out.rows() == width && first >= 0 && first <= width, "the output has the wrong shape");
  const SplitDesign split(design, true);
  out.setZero();
  write_dense_products(split, targets, {out, first}, n_threads);
  write_sparse_products(split, {out, first}, n_threads);
}

void fitted_values(const Design& design, ConstMatrixView<double> coefficients,
                   ConstMatrixView<double> whitener, MatrixView<double> out, int n_threads) {
  const Index n_targets = coefficients.cols(), n_whitened = whitener.cols();
  require(coefficients.rows() == design.width() && whitener.rows() == design.width() &&
              n_whitened <= design.width(),
          "the coefficients do not fit the design");
  require(out.rows() == design.n_rows() && out.cols() == n_targets + 1, "the output has the wrong shape");

  // A whitener's rows are too long to gather for each row of the design.
  const SplitDesign split(design, n_whitened <= kWidestGathered);
  const Index width = split.dense_width(), n_columns = whole_strips(n_whitened + n_targets);
  // Some columns of [whitener, coefficients, zeros], down to the row `depth`.
  const auto weights_at = [&](Index column, Index count, Index depth) {
    Matrix<double> weights = Matrix<double>::Zero(depth, count);
    for (Index at = column; at < std::min(column + count, n_whitened + n_targets); ++at) {
      weights.col(at - column) =
          (at < n_whitened ? whitener.col(at) : coefficients.col(at - n_whitened)).head(depth);
    }
    return weights;
  };
  const Matrix<double> of_splines = weights_at(0, n_columns, split.sparse.empty() ? 0 : design.width());
  std::vector<PackedMatrix<double>> panels(ceil_div(n_columns, kRegressionColumns));
  parallel_for(static_cast<Index>(panels.size()), n_threads, [&](Index panel, int /*worker*/) {
    // Below the whitener's diagonal there are only zeros.
    const Index column = panel * kRegressionColumns;
    const Index depth = std::min(design.width(), design.width() - n_whitened + column + kRegressionColumns);
    const std::vector<Index>& dense = split.dense_columns;
    const std::vector<Index> rows(dense.begin(), std::lower_bound(dense.begin(), dense.end(), depth));
    panels[panel].pack(Matrix<double>(weights_at(column, std::min(kRegressionColumns, n_columns - column),
                                                 depth)(rows, Eigen::placeholders::all)));
  });

  const Chunks chunks(design.n_rows());
  parallel_for(chunks.count, n_threads, [&](Index chunk, int /*worker*/) {
    Matrix<double> block(kRegressionRows, width);
    Matrix<double> product(kRegressionRows, n_columns);
    const Index end = chunks.start(chunk + 1);
    for (Index row = chunks.start(chunk); row < end; row += kRegressionRows) {
      const Index rows = std::min(kRegressionRows, end - row);
      split.fill_dense(row, block.topRows(rows));
      for (Index column = 0; column < n_columns; column += kRegressionColumns) {
        check_cancelled();
        const PackedMatrix<double>& panel = panels[column / kRegressionColumns];
        multiply(block.topLeftCorner(rows, panel.rows()), panel, product.block(0, column, rows, panel.cols()),
                 Write::assign);
      }
      for (const auto& splines : split.sparse) {
        add_product(*splines.regressors, row, of_splines.middleRows(splines.column, splines.width()),
                    product.topRows(rows));
      }
      out.block(row, 0, rows, n_targets) = product.block(0, n_whitened, rows, n_targets);
      for (Index offset = 0; offset < rows; ++offset) {
        out(row + offset, n_targets) = product.row(offset).head(n_whitened).squaredNorm();
      }
    }
  });
}

}  // namespace lightkern
