#pragma once

#include <cstdint>
#include <memory>

#include "lightrnn/network/stored_weights.hpp"
#include "lightrnn/network/word_table.hpp"

namespace lightkern::lightrnn {

namespace int8 {
struct Kernels;
}

// The arithmetic of a trained network in one precision: all that differs between float32 and int8.
// Each product takes n rows, and gives n.
class Layers {
 public:
  virtual ~Layers() = default;

  // The part of a layer's 4H gates that comes from below, with its bias. The first layer reads symbols.
  virtual void symbol_gates(const Symbol* symbols, MatrixView<float> gates) const = 0;
  virtual void input_gates(Index layer, const ConstMatrixView<float>& below,
                           MatrixView<float> gates) const = 0;
  // The part that comes from the layer's own last output.
  virtual void recurrent_gates(Index layer, const ConstMatrixView<float>& hidden,
                               MatrixView<float> gates) const = 0;
  // Moves one state of one layer on, given those two parts. It may overwrite the second.
  virtual void update_cell(const float* from_input, float* from_state, float* cell, float* hidden) const = 0;

  virtual void project(const ConstMatrixView<float>& hidden, MatrixView<float> features) const = 0;
  // With the rows' or the columns' biases, but nothing that depends on the word table.
  virtual void row_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const = 0;
  virtual void column_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const = 0;

  // log Σ exp(logits).
  virtual float log_normaliser(const float* logits, Index n) const = 0;
  // Turns logits into log probabilities.
  virtual void normalise(float* logits, Index n) const = 0;
};

// The stored weights must outlive these.
std::unique_ptr<const Layers> float_layers(const Shape& shape, const WeightsByRole& weights);
std::unique_ptr<const Layers> integer_layers(const Shape& shape, const WeightsByRole& weights,
                                             const int8::Kernels& kernels);

// The most that each allocates.
std::uint64_t float_layers_bytes(const Layout& layout);
std::uint64_t integer_layers_bytes(const Layout& layout);

// The first `rows` rows of a scratch matrix, which grows when it must and never shrinks.
template <class T>
MatrixView<T> first_rows(Matrix<T>& scratch, Index rows, Index cols) {
  if (scratch.rows() < rows || scratch.cols() != cols) scratch.resize(rows, cols);
  return scratch.topRows(rows);
}

}  // namespace lightkern::lightrnn
