#include "kernels/conditional/spline_products.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "common/cancellation.hpp"
#include "common/unroll.hpp"

namespace lightkern {
namespace {

constexpr int kNonzeros = 4;
// One long sum of equal terms would gather more rounding than the regression's ridge can absorb.
constexpr Index kRowsOfPartialSum = 4096;

using SplineStrip = Eigen::Array<double, kSplineStrip, 1>;

struct PairedRow {
  Eigen::Array4d splines;
  const double* dense;
};

// Rows of one interval add to the same four rows of the sums, which can so stay in registers.
void add_interval(const PairedRow* begin, const PairedRow* end, MatrixView<double> sums) {
  for (Index column = 0; column < sums.cols(); column += kSplineStrip) {
    SplineStrip strips[kNonzeros];
    LIGHTKERN_UNROLL
    for (SplineStrip& strip : strips) strip.setZero();
    for (const PairedRow* row = begin; row != end; ++row) {
      const SplineStrip dense = SplineStrip::Map(row->dense + column);
      LIGHTKERN_UNROLL
      for (int spline = 0; spline < kNonzeros; ++spline) strips[spline] += row->splines[spline] * dense;
    }
    LIGHTKERN_UNROLL
    for (int spline = 0; spline < kNonzeros; ++spline)
      SplineStrip::Map(&sums(spline, column)) += strips[spline];
  }
}

}  // namespace

void add_transposed_product(const SplineRegressors& splines, Index first_row, ConstMatrixView<double> dense,
                            MatrixView<double> sums) {
  // A counting sort by interval. Each interval's start moves on to its end as its rows are placed.
  std::vector<Index> places(splines.n_intervals() + 1);
  for (Index row = 0; row < dense.rows(); ++row) ++places[splines.interval_of(first_row + row) + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<PairedRow> sorted(dense.rows());
  for (Index row = 0; row < dense.rows(); ++row) {
    sorted[places[splines.interval_of(first_row + row)]++] = {splines.nonzeros_of(first_row + row),
                                                              dense.row(row).data()};
  }
  for (Index interval = 0, begin = 0; interval < splines.n_intervals(); begin = places[interval++]) {
    if (begin == places[interval]) continue;
    add_interval(sorted.data() + begin, sorted.data() + places[interval],
                 sums.middleRows(interval, kNonzeros));
  }
}

void add_product(const SplineRegressors& splines, Index first_row, ConstMatrixView<double> coefficients,
                 MatrixView<double> out) {
  const Index stride = coefficients.outerStride(), width = out.cols();
  for (Index row = 0; row < out.rows(); ++row) {
    const Eigen::Array4d values = splines.nonzeros_of(first_row + row);
    const double* first = coefficients.data() + splines.interval_of(first_row + row) * stride;
    double* sums = out.row(row).data();
    for (Index column = 0; column < width; column += kSplineStrip) {
      const auto of = [&](Index spline) { return SplineStrip::Map(first + spline * stride + column); };
      SplineStrip::Map(sums + column) +=
          values[0] * of(0) + values[1] * of(1) + values[2] * of(2) + values[3] * of(3);
    }
  }
}

Matrix<double> transposed_product(const SplineRegressors& left, const SplineRegressors& right) {
  // A column for each of left's intervals and each of right's splines. Columns do not overlap, so no
  // addition waits for a part of an earlier one to reach the cache.
  const Index width = right.width();
  Eigen::Array4Xd by_interval(kNonzeros, left.n_intervals() * width);
  Matrix<double> product = Matrix<double>::Zero(left.width(), width);
  for (Index begin = 0; begin < left.n_rows(); begin += kRowsOfPartialSum) {
    check_cancelled();
    by_interval.setZero();
    double* const table = by_interval.data();
    const Index end = std::min(left.n_rows(), begin + kRowsOfPartialSum);
    for (Index row = begin; row < end; ++row) {
      const Eigen::Array4d of_left = left.nonzeros_of(row), of_right = right.nonzeros_of(row);
      double* sums = table + kNonzeros * (left.interval_of(row) * width + right.interval_of(row));
      LIGHTKERN_UNROLL
      for (Index spline = 0; spline < kNonzeros; ++spline) {
        Eigen::Array4d::Map(sums + kNonzeros * spline) += of_left * of_right[spline];
      }
    }
    for (Index interval = 0; interval < left.n_intervals(); ++interval) {
      product.middleRows(interval, kNonzeros) += by_interval.middleCols(interval * width, width).matrix();
    }
  }
  return product;
}

}  // namespace lightkern
