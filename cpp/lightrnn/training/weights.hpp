#pragma once

#include <vector>

#include "common/product.hpp"
#include "lightrnn/network/layers.hpp"
#include "lightrnn/training/dropout.hpp"

namespace lightkern::lightrnn {

// A matrix W, packed for y = x·Wᵀ and for dx = dy·W.
template <class T>
struct Linear {
  Block block;
  PackedMatrix<T> forward{}, backward{};
};

// A flat buffer of weights, which the caller keeps alive, and its matrices packed for products.
template <class T>
class Weights {
 public:
  // A sampled softmax packs the few output vectors that it reads, and needs neither rows() nor columns().
  Weights(const Shape& shape, const T* values, bool packs_output_vectors = true);

  // Call it before first use, and after the values change.
  void pack(const Dropout& dropout, int n_threads);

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

// The backward pass of y = x·Wᵀ: adds dyᵀ·x to W's gradient, and sets dx.
template <class T>
void linear_backward(const Linear<T>& linear, const Given<ConstMatrixView<T>>& x,
                     const Given<ConstMatrixView<T>>& dy, Given<MatrixView<T>> dx, T* gradient,
                     PackedMatrix<T>& scratch) {
  scratch.pack(x);
  multiply_transposed(dy, scratch, linear.block.of(gradient), Write::add);
  multiply(dy, linear.backward, dx);
}

}  // namespace lightkern::lightrnn
