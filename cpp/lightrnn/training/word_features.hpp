#pragma once

#include <vector>

#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn {

// What reallocation needs of the losses, in 2E + 1 numbers a word. A logit is linear in the output
// features, so a word's summed logits follow from its summed features.
struct WordFeatures {
  // A row for each wanted word, to add to: over its occurrences, the features that predict its
  // row, those that predict its column, and 1. A dedicated word gets nothing.
  MatrixView<float> sums;
  // n × 2E, to fill with the features at evenly spaced occurrences of any undedicated words, for estimating
  // the softmaxes' normalisers.
  MatrixView<float> sample;
};

// Returns the number of sample rows filled.
Index sum_features(const Model& model, const Text& text, const std::vector<Word>& wanted, int n_threads,
                   WordFeatures out);

}  // namespace lightkern::lightrnn
