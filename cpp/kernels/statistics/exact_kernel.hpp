#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "kernels/features/ordered_reduction.hpp"

namespace lightkern {

enum class KernelKind : std::uint8_t { gaussian, laplacian, matern_1_2, matern_3_2, matern_5_2, linear };

// The true kernel between the rows of one sample, a tile at a time. All but the linear kernel come
// less 1: centring removes a constant, and at a wide bandwidth the 1 would swamp the sums.
class ExactKernel {
 public:
  // Tiles start at multiples of this many rows, and their buffers hold whole multiples of it.
  static constexpr Index kAlignment = 8;

  ExactKernel(ConstMatrixView<double> points, KernelKind kind, double gamma);

  Index size() const { return size_; }

  // Writes k(i, j) for i in `rows` and j in `columns` into the top left corner of `tile`.
  void fill_tile(RowRange rows, RowRange columns, Matrix<double>& tile) const;

 private:
  Index size_;
  Index n_inputs_;
  KernelKind kind_;
  double gamma_;
  // One row for each group of `kAlignment` points, laid out coordinate by coordinate.
  Matrix<double> groups_;
};

}  // namespace lightkern
