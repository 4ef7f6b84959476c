// What a drift monitor averages: a bounded vector for each row of a stream.
#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "common/product.hpp"

namespace lightkern {

// Each part of a row's signals is padded to whole runs of this length, so that no loop has a tail.
inline constexpr Index kSignalRun = 16;
// A standardised number counts as at most this far out. One wild row then cannot raise an alarm.
inline constexpr float kLargestDeviation = 4;

// A number x becomes z = (x - centre) / scale, and then u = gain * (z - memory * the previous z),
// which is what an autoregression did not foresee. Each member has one value for each column of numbers.
struct NumberScaling {
  Vector<double> centre, scale;
  Vector<float> memory, gain;
  Vector<float> lowest, highest;  // the usual range of u
};

// A row's signals are [sines | cosines | u | u^2 | u is out of range | is a gap | one-hot labels | zeros].
// The angles are u times the first rows of the frequencies, plus one further row for each label.
// Read-only, so threads may share it.
class RowSignals {
 public:
  // `frequencies` are in turns.
  RowSignals(NumberScaling scaling, const ConstMatrixView<float>& frequencies);

  Index n_numbers() const { return scaling_.centre.size(); }
  Index n_angles() const { return label_turns_.cols(); }
  Index width() const;

  // NaN is a gap. `labels` number the labels of all columns together. `previous` holds the z of the
  // row before the first, and is left holding the last row's. No row depends on where a batch ends.
  void map(const ConstMatrixView<double>& numbers, const ConstMatrixView<std::int32_t>& labels,
           Eigen::Ref<Vector<float>> previous, MatrixView<float> out) const;

 private:
  void map_numbers(const double* numbers, float* previous, float* out) const;

  NumberScaling scaling_;
  PackedMatrix<float> number_turns_;
  Matrix<float> label_turns_;
};

}  // namespace lightkern
