#include "lightrnn/softmax.hpp"

#include <cmath>

#include "common/cancellation.hpp"
#include "common/packs.hpp"

namespace lightkern::lightrnn {
namespace {

// Enough positions for efficient products, and few enough that their logits stay in cache.
constexpr Index kChunk = 288;

template <class T>
T largest(const T* logits, Index n) {
  Pack<T> best = Pack<T>::Constant(kMasked);
  for_each_pack<T>(n, [&](auto pack) { best = best.max(pack.load(logits, kMasked)); });
  return best.maxCoeff();
}

// Turns logits into the gradient of −log P(target), and returns that loss.
template <class T>
T cross_entropy(T* logits, Index n, Index target, T* d_bias) {
  const T shift = largest(logits, n), chosen = logits[target];
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) {
    const Pack<T> odds = (pack.load(logits, kMasked) - shift).exp();
    sums += odds;
    pack.store(logits, odds);
  });
  const T sum = sums.sum(), scale = 1 / sum;
  logits[target] -= sum;
  for (Index index = 0; index < n; ++index) d_bias[index] += logits[index] *= scale;
  return std::log(sum) + shift - chosen;
}

}  // namespace

template <class T>
T log_normaliser(const T* logits, Index n) {
  const T shift = largest(logits, n);
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) { sums += (pack.load(logits, kMasked) - shift).exp(); });
  return std::log(sums.sum()) + shift;
}

template <class T>
ConstMatrixView<T> output_features(const Weights<T>& weights, const Given<ConstMatrixView<T>>& hidden,
                                   Matrix<T>& scratch) {
  if (!weights.shape().has_projection()) return hidden;
  MatrixView<T> features = first_rows(scratch, hidden.rows(), weights.shape().embedding_size);
  linear_forward(weights.projection(), hidden, features);
  return features;
}

template <class T>
void row_logits(const Weights<T>& weights, const WordTable& table, const Given<ConstMatrixView<T>>& features,
                Given<MatrixView<T>> out) {
  linear_forward(weights.rows(), features, out);
  for (Index index = 0; index < out.rows(); ++index) {
    add_to(&out(index, 0), weights.values() + weights.layout().output_bias.offset, out.cols());
    for (const Symbol row : table.empty_rows()) out(index, row) = kMasked;
  }
}

template <class T>
void column_logits(const Weights<T>& weights, const WordTable& table,
                   const Given<ConstMatrixView<T>>& features, const Symbol* rows, Given<MatrixView<T>> out) {
  linear_forward(weights.columns(), features, out);
  const Layout& layout = weights.layout();
  const T* column_bias = weights.values() + layout.output_bias.offset + layout.shape.n_rows;
  const T* word_bias = weights.values() + layout.word_bias.offset;
  for (Index index = 0; index < out.rows(); ++index) {
    const Word* words = table.words_in(rows[index]);
    T* logits = &out(index, 0);
    add_to(logits, column_bias, out.cols());
    for (Index column = 0; column < out.cols(); ++column) {
      if (words[column] == kEmpty) {
        logits[column] = kMasked;
      } else if (layout.shape.word_bias) {
        logits[column] += word_bias[words[column]];
      }
    }
  }
}

template <class T>
Index Softmaxes<T>::target(const Batch& batch, Index index, bool of_columns) const {
  return batch.positions[chunk_[index]].target - (of_columns ? weights_.shape().n_rows : 0);
}

template <class T>
template <class Visit>
void Softmaxes<T>::for_each_chunk(const Batch& batch, const ConstMatrixView<T>& hidden, const Visit& visit) {
  const Shape& shape = weights_.shape();
  const Index capacity = std::min(kChunk, batch.size());
  first_rows(hidden_, capacity, shape.hidden_size);
  for (const bool of_columns : {false, true}) {
    for (Index next = 0; next < batch.size();) {
      check_cancelled();
      chunk_.clear();
      rows_.clear();
      Index count = 0;
      for (; next < batch.size() && count < kChunk; ++next) {
        const Batch::Position& position = batch.positions[next];
        if (position.target == Batch::kNoTarget || table_.expects_column(position.input) != of_columns)
          continue;
        chunk_.push_back(next);
        rows_.push_back(position.input);
        hidden_.row(count++) = hidden.row(next);
      }
      if (count == 0) break;
      const ConstMatrixView<T> features = output_features(weights_, hidden_.topRows(count), features_);
      MatrixView<T> logits = (of_columns ? first_rows(column_logits_, capacity, shape.n_columns)
                                         : first_rows(row_logits_, capacity, shape.n_rows))
                                 .topRows(count);
      of_columns ? column_logits(weights_, table_, features, rows_.data(), logits)
                 : row_logits(weights_, table_, features, logits);
      visit(of_columns, features, logits);
    }
  }
}

template <class T>
void Softmaxes<T>::score(const Batch& batch, const ConstMatrixView<T>& hidden, double* token_losses) {
  for_each_chunk(batch, hidden, [&](bool of_columns, const ConstMatrixView<T>&, MatrixView<T>& logits) {
    for (Index index = 0; index < logits.rows(); ++index) {
      token_losses[batch.positions[chunk_[index]].token] +=
          log_normaliser(&logits(index, 0), logits.cols()) - logits(index, target(batch, index, of_columns));
    }
  });
}

template <class T>
double Softmaxes<T>::train(const Batch& batch, const ConstMatrixView<T>& hidden, MatrixView<T> d_hidden,
                           T* gradient) {
  const Layout& layout = weights_.layout();
  const Shape& shape = layout.shape;
  for (Index position = 0; position < batch.size(); ++position) {
    if (batch.positions[position].target == Batch::kNoTarget) d_hidden.row(position).setZero();
  }
  double loss = 0;
  for_each_chunk(
      batch, hidden, [&](bool of_columns, const ConstMatrixView<T>& features, MatrixView<T>& logits) {
        const Index count = logits.rows();
        T* d_bias = gradient + layout.output_bias.offset + (of_columns ? shape.n_rows : 0);
        for (Index index = 0; index < count; ++index) {
          loss += cross_entropy(&logits(index, 0), logits.cols(), target(batch, index, of_columns), d_bias);
          if (!of_columns || !shape.word_bias) continue;
          const Word* words = table_.words_in(rows_[index]);
          for (Index column = 0; column < shape.n_columns; ++column) {
            if (words[column] != kEmpty)
              gradient[layout.word_bias.offset + words[column]] += logits(index, column);
          }
        }
        MatrixView<T> d_chunk = first_rows(d_hidden_, hidden_.rows(), shape.hidden_size).topRows(count);
        const Linear<T>& vectors = of_columns ? weights_.columns() : weights_.rows();
        if (shape.has_projection()) {
          MatrixView<T> d_features =
              first_rows(d_features_, hidden_.rows(), shape.embedding_size).topRows(count);
          linear_backward(vectors, features, logits, d_features, gradient, packed_);
          linear_backward(weights_.projection(), hidden_.topRows(count), d_features, d_chunk, gradient,
                          packed_);
        } else {
          linear_backward(vectors, features, logits, d_chunk, gradient, packed_);
        }
        for (Index index = 0; index < count; ++index) d_hidden.row(chunk_[index]) = d_chunk.row(index);
      });
  return loss;
}

template float log_normaliser(const float*, Index);
template ConstMatrixView<float> output_features(const Weights<float>&, const ConstMatrixView<float>&,
                                                Matrix<float>&);
template void row_logits(const Weights<float>&, const WordTable&, const ConstMatrixView<float>&,
                         MatrixView<float>);
template void column_logits(const Weights<float>&, const WordTable&, const ConstMatrixView<float>&,
                            const Symbol*, MatrixView<float>);
template class Softmaxes<float>;
template class Softmaxes<double>;

}  // namespace lightkern::lightrnn
