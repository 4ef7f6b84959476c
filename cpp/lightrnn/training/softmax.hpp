#pragma once

#include <cstdint>
#include <optional>

#include "lightrnn/network/batch.hpp"
#include "lightrnn/training/sampled_softmax.hpp"
#include "lightrnn/training/weights.hpp"

namespace lightkern::lightrnn {

// The row and column softmaxes over one batch, forward and backward, as large products over all its steps.
template <class T>
class Softmaxes {
 public:
  // They are exact if `n_sampled` is 0, and otherwise as in SampledSoftmax.
  Softmaxes(const Weights<T>& weights, const WordTable& table, Index n_sampled);

  // Returns the summed loss, adds to `gradient`, and sets `d_hidden`. The seed is that of the samples.
  double train(const Batch& batch, const ConstMatrixView<T>& hidden, MatrixView<T> d_hidden,
               std::uint64_t seed, T* gradient);

 private:
  // The steps for one chunk, whose outputs of the LSTM are in hidden_.
  MatrixView<T> project(Index count);
  MatrixView<T> all_logits(const Chunk& chunk, Predicts kind, const ConstMatrixView<T>& features);
  // Turns the logits into their gradients, and adds to the biases' gradients and to `loss`.
  void take_losses(const Chunk& chunk, Predicts kind, MatrixView<T> logits, T* gradient, double& loss) const;
  // Returns the gradient of hidden_.
  MatrixView<T> project_backward(MatrixView<T> d_features, T* gradient);

  const Linear<T>& vectors(Predicts kind) const {
    return kind == Predicts::row ? weights_.rows() : weights_.columns();
  }
  Index bias_offset(Predicts kind) const {
    return weights_.layout().output_bias.offset + (kind == Predicts::row ? 0 : weights_.shape().n_rows);
  }

  const Weights<T>& weights_;
  const WordTable& table_;
  std::optional<SampledSoftmax<T>> sampled_;
  Matrix<T> hidden_, features_, d_hidden_, d_features_, row_logits_, column_logits_;
  PackedMatrix<T> packed_;
};

}  // namespace lightkern::lightrnn
