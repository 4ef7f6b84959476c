#pragma once

#include <cmath>

#include "common/packs.hpp"
#include "lightrnn/network/word_table.hpp"

// What scoring and training alike do to the products with the output vectors.
namespace lightkern::lightrnn {

// The logit of an empty cell or row. It is finite so that sums of logits never give NaN.
constexpr float kMasked = -1e30F;

template <class T>
void add_to_rows(Given<MatrixView<T>> logits, const T* bias) {
  for (Index index = 0; index < logits.rows(); ++index) add_to(&logits(index, 0), bias, logits.cols());
}

// For n × R logits.
template <class T>
void mask_empty_rows(const WordTable& table, Given<MatrixView<T>> logits) {
  for (Index index = 0; index < logits.rows(); ++index) {
    for (const Symbol row : table.empty_rows()) logits(index, row) = kMasked;
  }
}

// For the n × C logits within `rows`: masks each empty cell, and adds each word's own bias times
// `bias_scale`, unless `word_bias` is nullptr.
template <class T, class Bias>
void apply_cells(const WordTable& table, const Symbol* rows, const Bias* word_bias,
                 Given<MatrixView<T>> logits, T bias_scale = 1) {
  for (Index index = 0; index < logits.rows(); ++index) {
    const Word* words = table.words_in(rows[index]);
    T* of_row = &logits(index, 0);
    for (Index column = 0; column < logits.cols(); ++column) {
      if (words[column] == kEmpty) {
        of_row[column] = kMasked;
      } else if (word_bias != nullptr) {
        of_row[column] += bias_scale * static_cast<T>(word_bias[words[column]]);
      }
    }
  }
}

template <class T>
T largest_logit(const T* logits, Index n) {
  Pack<T> best = Pack<T>::Constant(kMasked);
  for_each_pack<T>(n, [&](auto pack) { best = best.max(pack.load(logits, kMasked)); });
  return best.maxCoeff();
}

// log Σ exp(logits).
template <class T>
T log_sum_exp(const T* logits, Index n) {
  const T shift = largest_logit(logits, n);
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) { sums += (pack.load(logits, kMasked) - shift).exp(); });
  return std::log(sums.sum()) + shift;
}

}  // namespace lightkern::lightrnn
