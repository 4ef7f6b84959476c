#pragma once

#include <type_traits>
#include <vector>

#include "common/narrow_matrix.hpp"
#include "common/product.hpp"
#include "lightrnn/layout.hpp"
#include "lightrnn/noise.hpp"

namespace lightkern::lightrnn {

// A matrix W, packed for y = x·Wᵀ and, in training, for dx = dy·W.
template <class T>
struct Linear {
  Block block;
  PackedMatrix<T> forward{}, backward{};
  NarrowMatrix narrow{};  // only for scoring, and only where W fits it
};

enum class Use { scoring, training };

// A flat buffer of weights, which the caller keeps alive, and its matrices packed for products.
template <class T>
class Weights {
 public:
  Weights(const Shape& shape, const T* values);

  // Call it before first use, and after the values change.
  void pack(Use use, const Dropout& dropout, int n_threads);

  const Layout& layout() const { return layout_; }
  const Shape& shape() const { return layout_.shape; }
  const T* values() const { return values_; }

  const Linear<T>& recurrent(Index layer) const { return linears_[layer]; }
  const Linear<T>& input(Index layer) const { return linears_[shape().n_layers + layer]; }
  const Linear<T>& rows() const { return linears_[2 * shape().n_layers]; }
  const Linear<T>& columns() const { return linears_[2 * shape().n_layers + 1]; }
  const Linear<T>& projection() const { return linears_[2 * shape().n_layers + 2]; }

 private:
  Layout layout_;
  const T* values_;
  std::vector<Linear<T>> linears_;
  std::vector<Matrix<T>> dropped_;
};

// y = x·Wᵀ.
template <class T>
void linear_forward(const Linear<T>& linear, const Given<ConstMatrixView<T>>& x, Given<MatrixView<T>> y) {
  if constexpr (std::is_same_v<T, float>) {
    if (x.rows() == 1 && !linear.narrow.empty()) {
      require(x.cols() == linear.forward.rows() && y.size() == linear.forward.cols(),
              "the shapes in a matrix product do not match");
      return linear.narrow.multiply(x.data(), y.data());
    }
  }
  multiply(x, linear.forward, y);
}

// The backward pass of y = x·Wᵀ: adds dyᵀ·x to W's gradient, and sets dx.
template <class T>
void linear_backward(const Linear<T>& linear, const Given<ConstMatrixView<T>>& x,
                     const Given<ConstMatrixView<T>>& dy, Given<MatrixView<T>> dx, T* gradient,
                     PackedMatrix<T>& scratch) {
  scratch.pack(x);
  multiply_transposed(dy, scratch, linear.block.of(gradient), Write::add);
  multiply(dy, linear.backward, dx);
}

// The first `rows` rows of a scratch matrix, which grows when it must and never shrinks.
template <class T>
MatrixView<T> first_rows(Matrix<T>& scratch, Index rows, Index cols) {
  if (scratch.rows() < rows || scratch.cols() != cols) scratch.resize(rows, cols);
  return scratch.topRows(rows);
}

}  // namespace lightkern::lightrnn
