#include "lightrnn/evaluation.hpp"

#include <algorithm>

#include "common/packs.hpp"
#include "common/parallel.hpp"
#include "lightrnn/lstm.hpp"
#include "lightrnn/softmax.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr Index kMaxLanes = 24, kBatchPositions = 1152;

std::vector<Segment> split_pieces(const Text& text, Index length, Index warm_up) {
  std::vector<Segment> pieces;
  for (Index begin = 0; begin < text.size; begin += length) {
    pieces.push_back({std::max<Index>(begin - warm_up, 0), std::min(begin + length, text.size), begin});
  }
  return pieces;
}

// Reads one share of a text's segments, a batch at a time.
class Reader {
 public:
  Reader(const Model& model, const Text& text, const std::vector<Segment>& segments, Index share,
         Index n_shares)
      : model_(model), text_(text), lstm_(model.weights(), Use::scoring) {
    Index n_words = 0, longest = 1;
    for (auto index = static_cast<std::size_t>(share); index < segments.size(); index += n_shares) {
      segments_.push_back(segments[index]);
      n_words += segments[index].end - segments[index].begin;
      longest = std::max<Index>(longest, segments[index].end - segments[index].begin);
    }
    // More lanes than this would idle while the longest segment ends.
    lanes_.resize(std::clamp<Index>(ceil_div(n_words, longest), 1, kMaxLanes));
    states_.setZero(static_cast<Index>(lanes_.size()), model.state_size());
    source_ = listed_segments(segments_.data(), segments_.data() + segments_.size());
  }

  bool next() {
    batch_.fill(text_, model_.table(), lanes_.data(), states_.rows(), kBatchPositions / states_.rows(),
                source_);
    return batch_.n_steps > 0;
  }
  const Batch& batch() const { return batch_; }
  MatrixView<float> hidden() { return lstm_.forward(batch_, {}, states_); }

 private:
  const Model& model_;
  Text text_;
  std::vector<Segment> segments_;
  SegmentSource source_;
  std::vector<Lane> lanes_;
  Matrix<float> states_;
  Batch batch_;
  Lstm<float> lstm_;
};

Index count_shares(const Text& text, const std::vector<Segment>& segments, int n_threads) {
  constexpr Index kLeastWords = 256;
  return std::max<Index>(
      1, std::min({Index{n_threads}, static_cast<Index>(segments.size()), text.size / kLeastWords}));
}

}  // namespace

void word_losses(const Model& model, const Text& text, Context context, int n_threads, double* losses) {
  const std::vector<Segment> segments = context == Context::lines    ? split_lines(text)
                                        : context == Context::pieces ? split_pieces(text, 3072, 256)
                                                                     : split_pieces(text, text.size, 0);
  std::fill_n(losses, text.size, 0.0);
  const Index n_shares = count_shares(text, segments, n_threads);
  parallel_for(n_shares, n_threads, [&](Index share, int) {
    const FlushDenormals flush;
    Reader reader(model, text, segments, share, n_shares);
    Softmaxes<float> softmaxes(model.weights(), model.table());
    while (reader.next()) softmaxes.score(reader.batch(), reader.hidden(), losses);
  });
}

Index sum_features(const Model& model, const Text& text, int n_threads, WordFeatures out) {
  const Index width = model.shape().embedding_size;
  require(out.sums.rows() == model.shape().n_words && out.sums.cols() >= 2 * width &&
              out.sample.cols() == 2 * width && out.sample.rows() > 0,
          "the feature sums have the wrong shape");
  const std::vector<Segment> segments = split_pieces(text, 512, 0);
  const Index n_shares = count_shares(text, segments, n_threads);
  std::vector<Reader> readers;
  readers.reserve(n_shares);
  for (Index share = 0; share < n_shares; ++share)
    readers.emplace_back(model, text, segments, share, n_shares);
  std::vector<Matrix<float>> features(n_shares), scratch(n_shares);

  // Sample row i comes from the first undedicated word at or after token i·spacing.
  const Index spacing = ceil_div(std::max<Index>(text.size, 1), out.sample.rows());
  std::vector<Index> sampled(ceil_div(text.size, spacing), text.size);
  const WordTable& table = model.table();
  for (bool any_read = true; any_read;) {
    parallel_for(n_shares, n_threads, [&](Index share, int) {
      const FlushDenormals flush;
      if (readers[share].next())
        features[share] = output_features(model.weights(), readers[share].hidden(), scratch[share]);
    });
    // Shares add up in order, so the sums repeat exactly.
    any_read = false;
    for (Index share = 0; share < n_shares; ++share) {
      const Batch& batch = readers[share].batch();
      any_read = any_read || batch.n_steps > 0;
      for (Index index = 0; index < batch.size(); ++index) {
        const Batch::Position& position = batch.positions[index];
        const Word word = text.words[position.token];
        if (position.target == Batch::kNoTarget || !table.expects_column(table.row(word))) continue;
        const Index half = table.expects_column(position.input) ? width : 0, slot = position.token / spacing;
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
