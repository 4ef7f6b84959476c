#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/network/batch.hpp"
#include "lightrnn/training/weights.hpp"

namespace lightkern::lightrnn {

// A softmax over the target and a sample of the other classes, which are the rows or the columns (Bengio and
// Senécal 2008). The positions of a chunk share one sample. Each class enters it independently, and the log
// of its chance is taken off its logit, so the best weights are those that the exact softmax would have.
template <class T>
class SampledSoftmax {
 public:
  // A sample holds about `n_sampled` classes, or all if there are no more than that.
  SampledSoftmax(const Weights<T>& weights, const WordTable& table, Index n_sampled);

  // Call it before the chunks of each kind, as the chances follow the present biases.
  void begin(Predicts kind);
  // Adds to `gradient`, and sets `d_features`. Returns an estimate of the exact softmax's summed loss, which
  // errs low.
  double train(const Chunk& chunk, std::uint64_t seed, const ConstMatrixView<T>& features,
               MatrixView<T> d_features, T* gradient);

 private:
  static constexpr Index kNotSampled = -1;

  void draw(std::uint64_t seed);
  // Each position has a logit for each class of the sample, and last its target's.
  MatrixView<T> forward(const Chunk& chunk, const ConstMatrixView<T>& features);
  void apply_sampled_cells(Symbol row, Index target, T* logits) const;
  // Turns the logits into their gradients, and adds to the biases' gradients.
  double take_losses(const Chunk& chunk, MatrixView<T> logits, T* gradient);
  void add_word_bias_gradient(Symbol row, Index target, const T* d_logits, T* gradient) const;
  void backward(const Chunk& chunk, const ConstMatrixView<T>& features, const ConstMatrixView<T>& d_logits,
                MatrixView<T> d_features, T* gradient);

  Index sample_size() const { return static_cast<Index>(sample_.size()); }
  T corrected_bias(Index of_class) const;

  const Weights<T>& weights_;
  const WordTable& table_;
  Index n_sampled_;
  // For each row. Looking for them among its cells would miss the cache at every position.
  std::vector<std::vector<std::int32_t>> empty_columns_;

  Predicts kind_ = Predicts::row;
  Block vectors_, biases_;  // of the classes
  Eigen::ArrayXd chances_;
  std::vector<Index> sample_, slot_of_class_;
  Matrix<T> sampled_vectors_, d_sampled_vectors_;
  std::vector<T> logits_, sampled_biases_, d_sampled_biases_;
  PackedMatrix<T> packed_;
};

}  // namespace lightkern::lightrnn
