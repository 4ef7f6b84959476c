#include "lightrnn/training/softmax.hpp"

#include "common/cancellation.hpp"
#include "common/split_mix.hpp"
#include "lightrnn/training/cross_entropy.hpp"

namespace lightkern::lightrnn {
namespace {

// Enough positions for efficient products, and few enough that their logits stay in cache.
constexpr Index kChunk = 288;

}  // namespace

template <class T>
Softmaxes<T>::Softmaxes(const Weights<T>& weights, const WordTable& table, Index n_sampled)
    : weights_(weights), table_(table) {
  if (n_sampled > 0) sampled_.emplace(weights, table, n_sampled);
}

template <class T>
double Softmaxes<T>::train(const Batch& batch, const ConstMatrixView<T>& hidden, MatrixView<T> d_hidden,
                           std::uint64_t seed, T* gradient) {
  for (Index position = 0; position < batch.size(); ++position) {
    if (batch.positions[position].target == Batch::kNoTarget) d_hidden.row(position).setZero();
  }
  first_rows(hidden_, std::min(kChunk, batch.size()), hidden.cols());
  double loss = 0;
  std::uint64_t n_chunks = 0;
  for (const Predicts kind : {Predicts::row, Predicts::column}) {
    if (sampled_) sampled_->begin(kind);
    for (Chunk chunk; chunk.take_next(batch, table_, kind, kChunk); ++n_chunks) {
      check_cancelled();
      for (Index index = 0; index < chunk.size(); ++index)
        hidden_.row(index) = hidden.row(chunk.positions[index]);
      const MatrixView<T> features = project(chunk.size());
      MatrixView<T> d_features =
          first_rows(d_features_, hidden_.rows(), features.cols()).topRows(chunk.size());
      if (sampled_) {
        loss += sampled_->train(chunk, split_mix(seed, n_chunks), features, d_features, gradient);
      } else {
        MatrixView<T> logits = all_logits(chunk, kind, features);
        take_losses(chunk, kind, logits, gradient, loss);
        linear_backward(vectors(kind), features, logits, d_features, gradient, packed_);
      }
      const MatrixView<T> d_chunk = project_backward(d_features, gradient);
      for (Index index = 0; index < chunk.size(); ++index)
        d_hidden.row(chunk.positions[index]) = d_chunk.row(index);
    }
  }
  return loss;
}

template <class T>
MatrixView<T> Softmaxes<T>::project(Index count) {
  const Shape& shape = weights_.shape();
  if (!shape.has_projection()) return hidden_.topRows(count);
  MatrixView<T> features = first_rows(features_, hidden_.rows(), shape.embedding_size).topRows(count);
  multiply(hidden_.topRows(count), weights_.projection().forward, features);
  return features;
}

template <class T>
MatrixView<T> Softmaxes<T>::all_logits(const Chunk& chunk, Predicts kind,
                                       const ConstMatrixView<T>& features) {
  Matrix<T>& scratch = kind == Predicts::row ? row_logits_ : column_logits_;
  MatrixView<T> logits = first_rows(scratch, hidden_.rows(), vectors(kind).block.rows).topRows(chunk.size());
  multiply(features, vectors(kind).forward, logits);
  add_to_rows(logits, weights_.values() + bias_offset(kind));
  if (kind == Predicts::row) {
    mask_empty_rows<T>(table_, logits);
  } else {
    const T* word_bias =
        weights_.shape().word_bias ? weights_.values() + weights_.layout().word_bias.offset : nullptr;
    apply_cells<T>(table_, chunk.inputs.data(), word_bias, logits);
  }
  return logits;
}

template <class T>
void Softmaxes<T>::take_losses(const Chunk& chunk, Predicts kind, MatrixView<T> logits, T* gradient,
                               double& loss) const {
  T* d_word_bias = gradient + weights_.layout().word_bias.offset;
  for (Index index = 0; index < chunk.size(); ++index) {
    loss +=
        cross_entropy(&logits(index, 0), logits.cols(), chunk.targets[index], gradient + bias_offset(kind));
    if (kind == Predicts::row || !weights_.shape().word_bias) continue;
    const Word* words = table_.words_in(chunk.inputs[index]);
    for (Index column = 0; column < logits.cols(); ++column) {
      if (words[column] != kEmpty) d_word_bias[words[column]] += logits(index, column);
    }
  }
}

template <class T>
MatrixView<T> Softmaxes<T>::project_backward(MatrixView<T> d_features, T* gradient) {
  const Shape& shape = weights_.shape();
  if (!shape.has_projection()) return d_features;
  const Index count = d_features.rows();
  MatrixView<T> d_chunk = first_rows(d_hidden_, hidden_.rows(), shape.hidden_size).topRows(count);
  linear_backward(weights_.projection(), hidden_.topRows(count), d_features, d_chunk, gradient, packed_);
  return d_chunk;
}

template class Softmaxes<float>;
template class Softmaxes<double>;

}  // namespace lightkern::lightrnn
