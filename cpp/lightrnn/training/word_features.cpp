#include "lightrnn/training/word_features.hpp"

#include <algorithm>

#include "common/packs.hpp"
#include "common/parallel.hpp"
#include "lightrnn/network/text_pass.hpp"

namespace lightkern::lightrnn {

Index sum_features(const Model& model, const Text& text, int n_threads, WordFeatures out) {
  const Index width = model.shape().embedding_size;
  require(out.sums.rows() == model.shape().n_words && out.sums.cols() >= 2 * width &&
              out.sample.cols() == 2 * width && out.sample.rows() > 0,
          "the feature sums have the wrong shape");
  const std::vector<Segment> segments = split_pieces(text, 512, 0);
  const Index n_shares = count_shares(text, segments, n_threads);
  std::vector<TextPass> passes;
  passes.reserve(n_shares);
  for (Index share = 0; share < n_shares; ++share)
    passes.emplace_back(model, text, segments, share, n_shares);
  std::vector<Matrix<float>> features(n_shares), scratch(n_shares);

  // Sample row i comes from the first undedicated word at or after token i·spacing.
  const Index spacing = ceil_div(std::max<Index>(text.size, 1), out.sample.rows());
  std::vector<Index> sampled(ceil_div(text.size, spacing), text.size);
  const WordTable& table = model.table();
  for (bool any_read = true; any_read;) {
    parallel_for(n_shares, n_threads, [&](Index share, int) {
      const FlushDenormals flush;
      if (passes[share].read_batch())
        features[share] = model.features(passes[share].hidden(), scratch[share]);
    });
    // Shares add up in order, so the sums repeat exactly.
    any_read = false;
    for (Index share = 0; share < n_shares; ++share) {
      const Batch& batch = passes[share].batch();
      any_read = any_read || batch.n_steps > 0;
      for (Index index = 0; index < batch.size(); ++index) {
        const Batch::Position& position = batch.positions[index];
        const Word word = text.words[position.token];
        if (position.target == Batch::kNoTarget || !table.expects_column(table.row(word))) continue;
        const Index half = table.expects_column(position.input) ? width : 0;
        const Index slot = position.token / spacing;
        add_to(&out.sums(word, half), &features[share](index, 0), width);
        if (position.token > sampled[slot]) continue;
        sampled[slot] = position.token;
        std::copy_n(&features[share](index, 0), width, &out.sample(slot, half));
      }
    }
  }
  Index n_filled = 0;
  for (std::size_t slot = 0; slot < sampled.size(); ++slot) {
    if (sampled[slot] < text.size) out.sample.row(n_filled++) = out.sample.row(static_cast<Index>(slot));
  }
  return n_filled;
}

}  // namespace lightkern::lightrnn
