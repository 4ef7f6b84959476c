#pragma once

#include <vector>

#include "common/matrix.hpp"

namespace lightkern {

enum class Write { assign, add };

// The right-hand side of a product, laid out as the inner kernel reads it. Eigen's own product
// repacks on every call; this packs once for any number of products, on any number of threads.
template <class T>
class PackedMatrix {
 public:
  static constexpr Index kPanelWidth = Index{2} * Eigen::internal::packet_traits<T>::size;
  static constexpr Index kBlockDepth = 320;  // one panel of this depth stays in the L1 cache

  // Both reuse the storage of an earlier call.
  void pack(const ConstMatrixView<T>& matrix);
  void pack_transposed(const ConstMatrixView<T>& matrix);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  // Rows are cut into equal blocks of this depth, and each block into panels of columns.
  Index block_depth() const { return block_depth_; }
  const T* panel(Index first_row, Index first_column) const {
    return values_.data() + offset(first_row, first_column);
  }

 private:
  void resize(Index rows, Index cols);
  Index offset(Index first_row, Index first_column) const {
    return first_row * ceil_div(cols_, kPanelWidth) * kPanelWidth +
           first_column * std::min(block_depth_, rows_ - first_row);
  }

  std::vector<T, Eigen::aligned_allocator<T>> values_;
  Index rows_ = 0, cols_ = 0, block_depth_ = 1;
};

// out = left · right, or out += left · right, on the calling thread. A row of the result does not
// depend on which other rows are computed with it.
template <class T>
void multiply(const Given<ConstMatrixView<T>>& left, const PackedMatrix<T>& right, Given<MatrixView<T>> out,
              Write write = Write::assign);

// The least row stride that holds `cols` values in an odd number of cache lines. The rows of a column
// then fall in different cache sets.
template <class T>
constexpr Index spread_stride(Index cols) {
  constexpr Index kLine = 64 / sizeof(T);
  return (ceil_div(cols, kLine) / 2 * 2 + 1) * kLine;
}

// The same as `multiply`, with leftᵀ in place of left. It copies `left` unless its stride is spread.
template <class T>
void multiply_transposed(const Given<ConstMatrixView<T>>& left, const PackedMatrix<T>& right,
                         Given<MatrixView<T>> out, Write write = Write::assign);

}  // namespace lightkern
