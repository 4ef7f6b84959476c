#include "lightrnn/training/softmax.hpp"

#include <cmath>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "lightrnn/network/logits.hpp"

namespace lightkern::lightrnn {
namespace {

// Enough positions for efficient products, and few enough that their logits stay in cache.
constexpr Index kChunk = 288;

// Turns logits into the gradient of −log P(target), and returns that loss.
template <class T>
T cross_entropy(T* logits, Index n, Index target, T* d_bias) {
  const T shift = largest_logit(logits, n), chosen = logits[target];
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) {
    const Pack<T> odds = (pack.load(logits, kMasked) - shift).exp();
    sums += odds;
    pack.store(logits, odds);
  });
  const T sum = sums.sum(), scale = 1 / sum;
  logits[target] -= sum;
  for (Index index = 0; index < n; ++index) {
    const T slope = logits[index] * scale;
    logits[index] = slope;
    d_bias[index] += slope;
  }
  return std::log(sum) + shift - chosen;
}

}  // namespace

template <class T>
double Softmaxes<T>::train(const Batch& batch, const ConstMatrixView<T>& hidden, MatrixView<T> d_hidden,
                           T* gradient) {
  for (Index position = 0; position < batch.size(); ++position) {
    if (batch.positions[position].target == Batch::kNoTarget) d_hidden.row(position).setZero();
  }
  first_rows(hidden_, std::min(kChunk, batch.size()), hidden.cols());
  double loss = 0;
  for (const Predicts kind : {Predicts::row, Predicts::column}) {
    for (Chunk chunk; chunk.take_next(batch, table_, kind, kChunk);) {
      check_cancelled();
      for (Index index = 0; index < chunk.size(); ++index)
        hidden_.row(index) = hidden.row(chunk.positions[index]);
      MatrixView<T> logits = forward(chunk, kind);
      take_losses(chunk, kind, logits, gradient, loss);
      const MatrixView<T> d_chunk = backward(kind, logits, gradient);
      for (Index index = 0; index < chunk.size(); ++index)
        d_hidden.row(chunk.positions[index]) = d_chunk.row(index);
    }
  }
  return loss;
}

template <class T>
MatrixView<T> Softmaxes<T>::forward(const Chunk& chunk, Predicts kind) {
  const Shape& shape = weights_.shape();
  const Index count = chunk.size(), capacity = hidden_.rows();
  Matrix<T>& scratch = kind == Predicts::row ? row_logits_ : column_logits_;
  MatrixView<T> logits = first_rows(scratch, capacity, vectors(kind).block.rows).topRows(count);
  if (shape.has_projection()) {
    MatrixView<T> features = first_rows(features_, capacity, shape.embedding_size).topRows(count);
    multiply(hidden_.topRows(count), weights_.projection().forward, features);
    multiply(features, vectors(kind).forward, logits);
  } else {
    multiply(hidden_.topRows(count), vectors(kind).forward, logits);
  }
  add_to_rows(logits, weights_.values() + bias_offset(kind));
  if (kind == Predicts::row) {
    mask_empty_rows<T>(table_, logits);
  } else {
    const T* word_bias = shape.word_bias ? weights_.values() + weights_.layout().word_bias.offset : nullptr;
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
MatrixView<T> Softmaxes<T>::backward(Predicts kind, const ConstMatrixView<T>& d_logits, T* gradient) {
  const Shape& shape = weights_.shape();
  const Index count = d_logits.rows(), capacity = hidden_.rows();
  MatrixView<T> d_chunk = first_rows(d_hidden_, capacity, shape.hidden_size).topRows(count);
  if (shape.has_projection()) {
    MatrixView<T> d_features = first_rows(d_features_, capacity, shape.embedding_size).topRows(count);
    linear_backward(vectors(kind), features_.topRows(count), d_logits, d_features, gradient, packed_);
    linear_backward(weights_.projection(), hidden_.topRows(count), d_features, d_chunk, gradient, packed_);
  } else {
    linear_backward(vectors(kind), hidden_.topRows(count), d_logits, d_chunk, gradient, packed_);
  }
  return d_chunk;
}

template class Softmaxes<float>;
template class Softmaxes<double>;

}  // namespace lightkern::lightrnn
