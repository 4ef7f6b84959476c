#pragma once

#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn {

// Sets each token's natural log probability, with each line read from the start state. Lines that
// begin alike, as a recogniser's candidates do, share the work of their common words.
void score_lines(const Model& model, const Text& text, int n_threads, double* log_probs);

}  // namespace lightkern::lightrnn
