#pragma once

#include <vector>

#include "lightrnn/batch.hpp"
#include "lightrnn/weights.hpp"

namespace lightkern::lightrnn {

// The logit of an empty cell or row. It is finite so that sums of logits never give NaN.
constexpr float kMasked = -1e30F;

// What the output vectors are multiplied with: `hidden` itself, or its projection in `scratch`.
template <class T>
ConstMatrixView<T> output_features(const Weights<T>& weights, const Given<ConstMatrixView<T>>& hidden,
                                   Matrix<T>& scratch);

// Biased and masked logits, from output features: n × R, and n × C for the columns of `rows`.
template <class T>
void row_logits(const Weights<T>& weights, const WordTable& table, const Given<ConstMatrixView<T>>& features,
                Given<MatrixView<T>> out);
template <class T>
void column_logits(const Weights<T>& weights, const WordTable& table,
                   const Given<ConstMatrixView<T>>& features, const Symbol* rows, Given<MatrixView<T>> out);

// log Σ exp(logits).
template <class T>
T log_normaliser(const T* logits, Index n);

// The row and column softmaxes over one batch, as large products over all its steps.
template <class T>
class Softmaxes {
 public:
  Softmaxes(const Weights<T>& weights, const WordTable& table) : weights_(weights), table_(table) {}

  // Adds each position's loss to that of its token.
  void score(const Batch& batch, const ConstMatrixView<T>& hidden, double* token_losses);
  // Returns the summed loss, adds to `gradient`, and sets `d_hidden`.
  double train(const Batch& batch, const ConstMatrixView<T>& hidden, MatrixView<T> d_hidden, T* gradient);

 private:
  // Calls visit(of_columns, features, logits) for each chunk of positions with one kind of target.
  // chunk_ lists those positions, and rows_ their inputs.
  template <class Visit>
  void for_each_chunk(const Batch& batch, const ConstMatrixView<T>& hidden, const Visit& visit);
  Index target(const Batch& batch, Index index, bool of_columns) const;

  const Weights<T>& weights_;
  const WordTable& table_;
  std::vector<Index> chunk_;
  std::vector<Symbol> rows_;
  Matrix<T> hidden_, features_, d_hidden_, d_features_, row_logits_, column_logits_;
  PackedMatrix<T> packed_;
};

}  // namespace lightkern::lightrnn
