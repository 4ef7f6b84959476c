#include "kernels/conditional/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/product.hpp"

namespace lightkern {
namespace {

constexpr Index kRegressionRows = 120;
// Triangular products run in panels this wide: narrow ones waste less below the diagonal.
constexpr Index kRegressionColumns = 24;
constexpr double kRowsOfOnePair = 1000;
constexpr Index kMaxChunks = 32;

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

}  // namespace

void normal_equations(const Design& design, ConstMatrixView<double> targets, MatrixView<double> out,
                      int n_threads) {
  const Index width = design.width();
  const Index total = width + targets.cols();
  const Index first = total - out.cols();
  require(targets.rows() == design.n_rows(), "the targets have another number of rows");
  require(out.rows() == width && first >= 0 && first <= width, "the output has the wrong shape");

  const Chunks chunks(design.n_rows());
  std::vector<Matrix<double>> sums(chunks.count);
  parallel_for(chunks.count, n_threads, [&](Index chunk, int /*worker*/) {
    Matrix<double>& sum = sums[chunk];
    sum.setZero(width, out.cols());
    Matrix<double> buffer(kRegressionRows, spread_stride<double>(total));
    PackedMatrix<double> packed;
    const Index end = chunks.start(chunk + 1);
    for (Index row = chunks.start(chunk); row < end; row += kRegressionRows) {
      auto block = buffer.topLeftCorner(std::min(kRegressionRows, end - row), total);
      design.fill(row, block.leftCols(width));
      block.rightCols(targets.cols()) = targets.middleRows(row, block.rows());
      for (Index column = first; column < total; column += kRegressionColumns) {
        check_cancelled();
        const Index columns = std::min(kRegressionColumns, total - column);
        const Index depth = std::min(width, column + columns);
        packed.pack(block.middleCols(column, columns));
        multiply_transposed(block.leftCols(depth), packed, sum.block(0, column - first, depth, columns),
                            Write::add);
      }
    }
  });
  out.setZero();
  for (const Matrix<double>& sum : sums) {
    out += sum;
  }
}

void fitted_values(const Design& design, ConstMatrixView<double> coefficients,
                   ConstMatrixView<double> whitener, MatrixView<double> out, int n_threads) {
  const Index width = design.width();
  const Index n_targets = coefficients.cols();
  const Index n_whitened = whitener.cols();
  require(coefficients.rows() == width && whitener.rows() == width && n_whitened <= width,
          "the coefficients do not fit the design");
  require(out.rows() == design.n_rows() && out.cols() == n_targets + 1, "the output has the wrong shape");

  Matrix<double> weights(width, n_whitened + n_targets);
  weights.leftCols(n_whitened) = whitener;
  weights.rightCols(n_targets) = coefficients;
  const auto depth_at = [&](Index column) {
    return std::min(width, width - n_whitened + column + kRegressionColumns);
  };
  const auto columns_at = [&](Index column) { return std::min(kRegressionColumns, weights.cols() - column); };
  std::vector<PackedMatrix<double>> panels;
  for (Index column = 0; column < weights.cols(); column += kRegressionColumns) {
    panels.emplace_back().pack(weights.block(0, column, depth_at(column), columns_at(column)));
  }

  const Chunks chunks(design.n_rows());
  parallel_for(chunks.count, n_threads, [&](Index chunk, int /*worker*/) {
    Matrix<double> block(kRegressionRows, width);
    Matrix<double> product(kRegressionRows, weights.cols());
    const Index end = chunks.start(chunk + 1);
    for (Index row = chunks.start(chunk); row < end; row += kRegressionRows) {
      const Index rows = std::min(kRegressionRows, end - row);
      design.fill(row, block.topRows(rows));
      for (Index column = 0; column < weights.cols(); column += kRegressionColumns) {
        check_cancelled();
        multiply(block.topLeftCorner(rows, depth_at(column)), panels[column / kRegressionColumns],
                 product.block(0, column, rows, columns_at(column)), Write::assign);
      }
      out.block(row, 0, rows, n_targets) = product.topRightCorner(rows, n_targets);
      for (Index offset = 0; offset < rows; ++offset) {
        out(row + offset, n_targets) = product.row(offset).head(n_whitened).squaredNorm();
      }
    }
  });
}

}  // namespace lightkern
