#pragma once

#include "lightrnn/training/lstm.hpp"
#include "lightrnn/training/softmax.hpp"

namespace lightkern::lightrnn {

// The forward and backward passes over a batch, on one thread.
template <class T>
class GradientPass {
 public:
  GradientPass(const Weights<T>& weights, const WordTable& table, Index n_sampled = 0)
      : lstm_(weights), softmaxes_(weights, table, n_sampled) {}

  // Returns the summed loss, adds its gradient to `gradient`, and moves `states` on. With recurrent
  // dropout, `gradient` must start at zero.
  double run(const Batch& batch, const Dropout& dropout, MatrixView<T> states, T* gradient);

 private:
  Lstm<T> lstm_;
  Softmaxes<T> softmaxes_;
  Matrix<T> d_hidden_;
};

// The summed loss of a text's lines, each from the start state and with no truncation through
// time. Adds the gradient to `gradient`.
template <class T>
double line_gradients(const Shape& shape, const T* values, const WordTable& table, const Text& text,
                      T* gradient);

}  // namespace lightkern::lightrnn
