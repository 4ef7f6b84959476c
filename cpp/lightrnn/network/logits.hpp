#pragma once

#include <cmath>
#include <type_traits>

#include "common/packs.hpp"
#include "lightrnn/network/activations_avx512.hpp"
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

#ifdef LIGHTKERN_AVX512
LIGHTKERN_WIDE inline float wide_sum_of_odds(const float* logits, Index n, float shift, float* odds) {
  __m512 sums = avx512::broadcast(0.0F);
  for (Index at = 0; at < n; at += avx512::kLanes<float>) {
    const avx512::Mask lanes = avx512::lanes_for<float>(n - at);
    const __m512 terms = avx512::exp(avx512::load(logits + at, lanes) - shift, lanes);
    sums += terms;
    if (odds != nullptr) avx512::store(odds + at, terms, lanes);
  }
  float sum = 0;
  for (int lane = 0; lane < avx512::kLanes<float>; ++lane) sum += sums[lane];
  return sum;
}
#endif

// Σ exp(logits − shift), where no logit exceeds `shift`. The terms go to `odds`, unless that is nullptr.
template <class T>
T sum_of_odds(const T* logits, Index n, T shift, Given<T>* odds) {
#ifdef LIGHTKERN_AVX512
  if constexpr (std::is_same_v<T, float>) {
    if (avx512::is_supported()) return wide_sum_of_odds(logits, n, shift, odds);
  }
#endif
  Pack<T> sums = Pack<T>::Zero();
  for_each_pack<T>(n, [&](auto pack) {
    const Pack<T> terms = (pack.load(logits, kMasked) - shift).exp();
    sums += terms;
    if (odds != nullptr) pack.store(odds, terms);
  });
  return sums.sum();
}

// log Σ exp(logits).
template <class T>
T log_sum_exp(const T* logits, Index n) {
  const T shift = largest_logit(logits, n);
  return std::log(sum_of_odds(logits, n, shift, nullptr)) + shift;
}

}  // namespace lightkern::lightrnn
