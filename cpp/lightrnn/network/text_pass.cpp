#include "lightrnn/network/text_pass.hpp"

#include <algorithm>

#include "common/cancellation.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr Index kMaxLanes = 24, kBatchPositions = 1152;
// What comes from below does not wait for the step before, so even a single lane multiplies this
// many positions at once. More would not stay in cache.
constexpr Index kPositionsAtOnce = 48;

}  // namespace

std::vector<Segment> split_pieces(const Text& text, Index length, Index warm_up) {
  std::vector<Segment> pieces;
  for (Index begin = 0; begin < text.size; begin += length) {
    pieces.push_back({std::max<Index>(begin - warm_up, 0), std::min(begin + length, text.size), begin});
  }
  return pieces;
}

Index count_shares(const Text& text, const std::vector<Segment>& segments, int n_threads) {
  constexpr Index kLeastWords = 256;
  const Index most =
      std::min({Index{n_threads}, static_cast<Index>(segments.size()), text.size / kLeastWords});
  return std::max<Index>(1, most);
}

TextPass::TextPass(const Model& model, const Text& text, const std::vector<Segment>& segments, Index share,
                   Index n_shares)
    : model_(model), text_(text) {
  Index n_words = 0, longest = 1;
  for (auto index = static_cast<std::size_t>(share); index < segments.size(); index += n_shares) {
    segments_.push_back(segments[index]);
    n_words += segments[index].length();
    longest = std::max(longest, segments[index].length());
  }
  // More lanes than this would idle while the longest segment ends.
  const Index n_lanes = std::clamp<Index>(ceil_div(n_words, longest), 1, kMaxLanes);
  lanes_.resize(n_lanes);
  states_.setZero(n_lanes, model.state_size());
  from_state_.resize(n_lanes, 4 * model.shape().hidden_size);
  source_ = listed_segments(segments_.data(), segments_.data() + segments_.size());
}

bool TextPass::read_batch() {
  const Index n_lanes = states_.rows(), at_once = kPositionsAtOnce / n_lanes * n_lanes;
  batch_.fill(text_, model_.table(), lanes_.data(), n_lanes, kBatchPositions / n_lanes, source_);
  symbols_.resize(batch_.size());
  for (Index position = 0; position < batch_.size(); ++position)
    symbols_[position] = batch_.positions[position].input;
  first_rows(outputs_, batch_.size(), model_.shape().hidden_size);
  for (Index layer = 0; layer < model_.shape().n_layers; ++layer) {
    for (Index first = 0; first < batch_.size(); first += at_once) {
      run_layer(layer, first, std::min(at_once, batch_.size() - first));
    }
  }
  return batch_.n_steps > 0;
}

void TextPass::run_layer(Index layer, Index first, Index count) {
  const Layers& layers = model_.layers();
  const Index size = model_.shape().hidden_size, n_lanes = states_.rows();
  MatrixView<float> from_input = first_rows(from_input_, count, 4 * size);
  if (layer == 0) {
    layers.symbol_gates(&symbols_[first], from_input);
  } else {
    layers.input_gates(layer, outputs_.middleRows(first, count), from_input);
  }

  MatrixView<float> states = states_.middleCols(layer * 2 * size, 2 * size);
  for (Index step = 0; step < count; step += n_lanes) {
    check_cancelled();
    for (Index lane = 0; lane < n_lanes; ++lane) {
      if (batch_.positions[first + step + lane].starts_segment) states.row(lane).setZero();
    }
    layers.recurrent_gates(layer, states.leftCols(size), from_state_);
    for (Index lane = 0; lane < n_lanes; ++lane) {
      layers.update_cell(&from_input(step + lane, 0), &from_state_(lane, 0), &states(lane, size),
                         &states(lane, 0));
    }
    outputs_.middleRows(first + step, n_lanes) = states.leftCols(size);
  }
}

}  // namespace lightkern::lightrnn
