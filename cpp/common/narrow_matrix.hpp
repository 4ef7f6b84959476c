#pragma once

#include <cstdint>
#include <vector>

#include "common/matrix.hpp"

namespace lightkern {

// A float matrix W in half the bytes. A product with a single vector is bound by reading W, so this
// nearly halves its time. Nothing is rounded: each row must already be 16-bit integers times a
// power of two, and the product has the same bits as that of a PackedMatrix.
class NarrowMatrix {
 public:
  NarrowMatrix() = default;
  // Stays empty if some row needs more bits. `block_depth` is that of the PackedMatrix to agree with.
  NarrowMatrix(const ConstMatrixView<float>& matrix, Index block_depth);

  bool empty() const { return pairs_.empty(); }
  // out = W·x.
  void multiply(const float* x, float* out) const;

 private:
  // Each holds one column's entries of two rows. They go by panels of rows, and then by columns.
  std::vector<std::int32_t, Eigen::aligned_allocator<std::int32_t>> pairs_;
  std::vector<float> scales_;
  Index rows_ = 0, cols_ = 0, block_depth_ = 1;
};

}  // namespace lightkern
