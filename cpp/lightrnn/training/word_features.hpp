#pragma once

#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn {

// What reallocation needs of the losses, in V × 2E numbers. A logit is linear in the output
// features, so a word's summed logits follow from its summed features.
struct WordFeatures {
  // V × 2E or wider, to add to: over each undedicated word's occurrences, the features that predict its
  // row, and then those that predict its column.
  MatrixView<float> sums;
  // n × 2E, to fill with the features at evenly spaced occurrences of such words, for estimating
  // the softmaxes' normalisers.
  MatrixView<float> sample;
};

// Returns the number of sample rows filled.
Index sum_features(const Model& model, const Text& text, int n_threads, WordFeatures out);

}  // namespace lightkern::lightrnn
