#include "kernels/drift/row_signals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/cancellation.hpp"
#include "kernels/features/sincos.hpp"

namespace lightkern {
namespace {

constexpr Index kSignalsPerNumber = 4;
constexpr Index kRowsPerSignalBlock = 24;      // their signals stay in the L1 cache
constexpr double kLargestStandardised = 1e30;  // within float's range

}  // namespace

RowSignals::RowSignals(NumberScaling scaling, const ConstMatrixView<float>& frequencies)
    : scaling_(std::move(scaling)) {
  const Index n = n_numbers();
  require(scaling_.scale.size() == n && scaling_.memory.size() == n && scaling_.gain.size() == n &&
              scaling_.lowest.size() == n && scaling_.highest.size() == n,
          "the scaling needs one value of each kind for each column of numbers");
  require(scaling_.centre.allFinite() && scaling_.scale.allFinite() && (scaling_.scale.array() > 0).all(),
          "the scaling must be finite, with positive scales");
  require(frequencies.rows() >= n && frequencies.cols() > 0 && frequencies.cols() % kSignalRun == 0,
          "the frequencies need a row for each number, and whole runs of columns");
  if (n > 0) number_turns_.pack(frequencies.topRows(n));
  label_turns_ = frequencies.bottomRows(frequencies.rows() - n);
}

Index RowSignals::width() const {
  const Index of_columns = (kSignalsPerNumber * n_numbers()) + label_turns_.rows();
  return (2 * n_angles()) + (ceil_div(of_columns, kSignalRun) * kSignalRun);
}

void RowSignals::map_numbers(const double* numbers, float* previous, float* out) const {
  const Index n = n_numbers();
  for (Index k = 0; k < n; ++k) {
    const float foreseen = scaling_.memory[k] * previous[k];
    if (std::isnan(numbers[k])) {
      previous[k] = foreseen;
      out[(3 * n) + k] = 1;
      continue;
    }
    const double standardised = (numbers[k] - scaling_.centre[k]) / scaling_.scale[k];
    const auto z = static_cast<float>(std::clamp(standardised, -kLargestStandardised, kLargestStandardised));
    const float u = scaling_.gain[k] * (z - foreseen);
    const float bounded = std::min(std::max(u, -kLargestDeviation), kLargestDeviation);
    previous[k] = std::min(std::max(z, -2 * kLargestDeviation), 2 * kLargestDeviation);
    out[k] = bounded;
    out[n + k] = bounded * bounded;
    if (u < scaling_.lowest[k] || u > scaling_.highest[k]) out[(2 * n) + k] = 1;
  }
}

void RowSignals::map(const ConstMatrixView<double>& numbers, const ConstMatrixView<std::int32_t>& labels,
                     Eigen::Ref<Vector<float>> previous, MatrixView<float> out) const {
  const Index n = n_numbers();
  const Index m = n_angles();
  require(numbers.cols() == n && previous.size() == n && labels.rows() == numbers.rows() &&
              out.rows() == numbers.rows() && out.cols() == width(),
          "the rows do not have the shape that the signals were made for");
  require(labels.size() == 0 || (labels.minCoeff() >= 0 && labels.maxCoeff() < label_turns_.rows()),
          "a label is out of range");

  for (Index begin = 0; begin < out.rows(); begin += kRowsPerSignalBlock) {
    check_cancelled();
    auto block = out.middleRows(begin, std::min(kRowsPerSignalBlock, out.rows() - begin));
    block.rightCols(out.cols() - (2 * m)).setZero();
    for (Index i = 0; i < block.rows() && n > 0; ++i) {
      map_numbers(numbers.row(begin + i).data(), previous.data(), &block(i, 2 * m));
    }
    // The angles wait in the sines' place.
    if (n > 0) {
      multiply<float>(block.middleCols(2 * m, n), number_turns_, block.leftCols(m));
    } else {
      block.leftCols(m).setZero();
    }
    for (Index i = 0; i < block.rows(); ++i) {
      for (Index k = 0; k < labels.cols(); ++k) {
        const Index label = labels(begin + i, k);
        block.row(i).head(m) += label_turns_.row(label);
        block(i, (2 * m) + (kSignalsPerNumber * n) + label) = 1;
      }
      sincos_turns(&block(i, 0), &block(i, m), &block(i, 0), m, 1.0F);
    }
  }
}

}  // namespace lightkern
