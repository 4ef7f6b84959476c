#include "lightrnn/network/evaluation.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "common/parallel.hpp"
#include "lightrnn/network/text_pass.hpp"

namespace lightkern::lightrnn {
namespace {

std::vector<Segment> split_text(const Text& text, Context context) {
  constexpr Index kPieceWords = 3072, kWarmUpWords = 256;
  if (context == Context::lines) return split_lines(text);
  if (context == Context::pieces) return split_pieces(text, kPieceWords, kWarmUpWords);
  return split_pieces(text, text.size, 0);
}

// Adds the loss of each position that predicts a row, or else a column, to that of its token.
void add_losses(const Model& model, const TextPass& pass, Predicts kind, double* losses) {
  constexpr Index kChunkPositions = 96;  // enough for a fast product, and their logits stay in cache
  const Shape& shape = model.shape();
  const Batch& batch = pass.batch();
  const bool of_columns = kind == Predicts::column;
  Matrix<float> hidden, all_logits;
  for (Chunk chunk; chunk.take_next(batch, model.table(), kind, kChunkPositions);) {
    check_cancelled();
    MatrixView<float> chosen = first_rows(hidden, chunk.size(), shape.hidden_size);
    for (Index index = 0; index < chunk.size(); ++index)
      chosen.row(index) = pass.hidden().row(chunk.positions[index]);
    MatrixView<float> logits =
        first_rows(all_logits, chunk.size(), of_columns ? shape.n_columns : shape.n_rows);
    if (of_columns) {
      model.column_logits(chosen, chunk.inputs.data(), logits);
    } else {
      model.row_logits(chosen, logits);
    }
    for (Index index = 0; index < chunk.size(); ++index) {
      const float normaliser = model.layers().log_normaliser(&logits(index, 0), logits.cols());
      losses[batch.positions[chunk.positions[index]].token] +=
          normaliser - logits(index, chunk.targets[index]);
    }
  }
}

}  // namespace

void word_losses(const Model& model, const Text& text, Context context, int n_threads, double* losses) {
  const std::vector<Segment> segments = split_text(text, context);
  std::fill_n(losses, text.size, 0.0);
  const Index n_shares = count_shares(text, segments, n_threads);
  parallel_for(n_shares, n_threads, [&](Index share, int) {
    const FlushDenormals flush;
    TextPass pass(model, text, segments, share, n_shares);
    while (pass.read_batch()) {
      add_losses(model, pass, Predicts::row, losses);
      add_losses(model, pass, Predicts::column, losses);
    }
  });
}

}  // namespace lightkern::lightrnn
