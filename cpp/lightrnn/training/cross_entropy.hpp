#pragma once

#include <cmath>

#include "lightrnn/network/logits.hpp"

namespace lightkern::lightrnn {

// Turns logits into the gradient of −log P(target), and returns that loss.
template <class T>
T cross_entropy(T* logits, Index n, Index target, T* d_bias) {
  const T shift = largest_logit(logits, n), chosen = logits[target];
  const T sum = sum_of_odds(logits, n, shift, logits), scale = 1 / sum;
  logits[target] -= sum;
  for (Index index = 0; index < n; ++index) {
    const T slope = logits[index] * scale;
    logits[index] = slope;
    d_bias[index] += slope;
  }
  return std::log(sum) + shift - chosen;
}

}  // namespace lightkern::lightrnn
