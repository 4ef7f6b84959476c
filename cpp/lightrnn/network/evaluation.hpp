#pragma once

#include "lightrnn/network/batch.hpp"
#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn {

enum class Context {
  running,  // one state runs through the text
  lines,    // each line starts afresh
  pieces,   // nearly `running`, but batched: long pieces, each warmed up on the words before it
};

// Sets each token's loss, in nats.
void word_losses(const Model& model, const Text& text, Context context, int n_threads, double* losses);

}  // namespace lightkern::lightrnn
