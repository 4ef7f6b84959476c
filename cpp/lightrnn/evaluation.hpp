#pragma once

#include "lightrnn/batch.hpp"
#include "lightrnn/model.hpp"

// Forward passes of a model over a whole text.
namespace lightkern::lightrnn {

enum class Context {
  running,  // one state runs through the text
  lines,    // each line starts afresh
  pieces,   // nearly `running`, but batched: long pieces, each warmed up on the words before it
};

// Sets each token's loss, in nats.
void word_losses(const Model& model, const Text& text, Context context, int n_threads, double* losses);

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
