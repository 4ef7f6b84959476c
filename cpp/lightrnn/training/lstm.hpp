#pragma once

#include <vector>

#include "lightrnn/network/batch.hpp"
#include "lightrnn/training/weights.hpp"

namespace lightkern::lightrnn {

// The embedding and the LSTM layers over one batch, on one thread. It keeps what the backward
// pass needs, and allocates only when a batch is larger than any before.
template <class T>
class Lstm {
 public:
  explicit Lstm(const Weights<T>& weights);

  // Returns the top layer's N × H outputs, after dropout, and moves `states` (B × state size) on.
  MatrixView<T> forward(const Batch& batch, const Dropout& dropout, MatrixView<T> states);
  // Adds to `gradient`, given the gradient of those outputs, which it overwrites.
  void backward(const Batch& batch, const Dropout& dropout, MatrixView<T> d_outputs, T* gradient);

 private:
  struct Layer {
    Matrix<T> gates;            // N × 4H: activations, and then their gradients
    Matrix<T> previous_hidden;  // N × H, zero where a segment starts
    Matrix<T> cells;            // (B + N) × H: the incoming cells first
    Matrix<T> outputs;          // N × H
  };

  // out = inputs·Wᵀ + bias: the part of a layer's gates that does not depend on its state.
  void input_gates(Index layer, const ConstMatrixView<T>& inputs, MatrixView<T> out) const;
  void embed(const Batch& batch, const Dropout& dropout);
  void embed_backward(const Batch& batch, const Dropout& dropout, T* gradient);
  void recur(Index index, const Batch& batch, MatrixView<T> states);
  void recur_backward(Index index, const Batch& batch, const ConstMatrixView<T>& d_outputs);
  const T* previous_cell(const Layer& layer, const Batch& batch, Index position) const;

  const Weights<T>& weights_;
  std::vector<Layer> layers_;
  // A batch has few distinct symbols, so the first layer multiplies each only once.
  std::vector<Symbol> distinct_;
  std::vector<Index> slot_of_symbol_;
  Matrix<T> vectors_, d_vectors_, symbol_gates_, upper_gates_, d_hidden_, d_cell_;
  Vector<T> zeros_;
  PackedMatrix<T> packed_;
};

}  // namespace lightkern::lightrnn
