#include "lightrnn/training/word_features.hpp"

#include <algorithm>

#include "common/packs.hpp"
#include "common/parallel.hpp"
#include "lightrnn/network/text_pass.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr Word kUnwanted = -1;

// Each word's place in `wanted`.
std::vector<Word> places_in(const std::vector<Word>& wanted, Index n_words) {
  std::vector<Word> places(n_words, kUnwanted);
  Word place = 0;
  for (const Word word : wanted) {
    require(0 <= word && word < n_words, "no such word");
    places[word] = place++;
  }
  return places;
}

}  // namespace

Index sum_features(const Model& model, const Text& text, const std::vector<Word>& wanted, int n_threads,
                   WordFeatures out) {
  const Index width = model.shape().embedding_size;
  require(out.sums.rows() == static_cast<Index>(wanted.size()) && out.sums.cols() == 2 * width + 1 &&
              out.sample.cols() == 2 * width && out.sample.rows() > 0,
          "the feature sums have the wrong shape");
  const std::vector<Word> places = places_in(wanted, model.shape().n_words);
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
  std::vector<Index> counts(wanted.size());  // a float would stop counting at 2²⁴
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
        if (const Word place = places[word]; place != kUnwanted) {
          add_to(&out.sums(place, half), &features[share](index, 0), width);
          if (half == 0) ++counts[place];
        }
        if (position.token > sampled[slot]) continue;
        sampled[slot] = position.token;
        std::copy_n(&features[share](index, 0), width, &out.sample(slot, half));
      }
    }
  }
  for (Index place = 0; place < out.sums.rows(); ++place)
    out.sums(place, 2 * width) += static_cast<float>(counts[place]);
  Index n_filled = 0;
  for (std::size_t slot = 0; slot < sampled.size(); ++slot) {
    if (sampled[slot] < text.size) out.sample.row(n_filled++) = out.sample.row(static_cast<Index>(slot));
  }
  return n_filled;
}

}  // namespace lightkern::lightrnn
