#include "lightrnn/batch.hpp"

#include <algorithm>
#include <numeric>

#include "lightrnn/noise.hpp"

namespace lightkern::lightrnn {

void Batch::fill(const Text& text, const WordTable& table, Lane* lanes, Index lane_count, Index max_steps,
                 const SegmentSource& next_segment) {
  n_lanes = lane_count;
  n_words = 0;
  positions.resize(n_lanes * max_steps);
  for (n_steps = 0; n_steps < max_steps; ++n_steps) {
    bool any_lane_reads = false;
    for (Index index = 0; index < n_lanes; ++index) {
      Lane& lane = lanes[index];
      Position& position = positions[n_steps * n_lanes + index];
      position = {table.start_symbol(), kNoTarget, 0, lane.rest.begin == lane.rest.end};
      if (position.starts_segment) {
        if (!next_segment(lane.rest)) continue;
        lane.input = table.start_symbol();
      }
      any_lane_reads = true;
      const Word word = text.words[lane.rest.begin];
      require(0 <= word && word < table.n_words(), "the text holds a word index outside the vocabulary");
      position.input = static_cast<Symbol>(lane.input);
      position.token = lane.rest.begin;
      const Symbol next =
          table.expects_column(position.input) ? table.column_symbol(table.column(word)) : table.row(word);
      const bool scored = lane.rest.begin >= lane.rest.scored_from;
      if (scored) position.target = next;
      lane.input = next;
      if (!table.expects_column(next)) {
        ++lane.rest.begin;
        n_words += scored ? 1 : 0;
      }
    }
    if (!any_lane_reads) break;
  }
}

SegmentSource listed_segments(const Segment* first, const Segment* last) {
  return [first, last](Segment& segment) mutable {
    if (first == last) return false;
    segment = *first++;
    return true;
  };
}

std::vector<Segment> split_lines(const Text& text) {
  std::vector<Segment> lines;
  for (Index begin = 0; begin < text.size; begin = lines.back().end) {
    const Word* mark = std::find(text.words + begin, text.words + text.size - 1, kEndMark);
    lines.push_back({begin, mark + 1 - text.words, begin});
  }
  return lines;
}

ShuffledSegments::ShuffledSegments(const Text& text, Index length, std::uint64_t seed)
    : text_(text), length_(length), seed_(seed) {
  require(text.size > 0 && length > 0, "training needs a text, and segments of at least one word");
  order_.resize(ceil_div(text.size, length) + 1);
}

Index ShuffledSegments::boundary(Index index) const {
  const Index first = index * length_ - shift_;
  if (first <= 0 || first >= text_.size) return std::clamp<Index>(first, 0, text_.size);
  const Word* last = text_.words + std::min(first + length_, text_.size);
  const Word* mark = std::find(text_.words + first - 1, last, kEndMark);
  return mark == last ? first : mark + 1 - text_.words;
}

Segment ShuffledSegments::next(std::int64_t& n_dealt) {
  const auto count = static_cast<Index>(order_.size());
  for (;;) {
    if (n_dealt / count != pass_) {
      pass_ = n_dealt / count;
      const std::uint64_t seed = mix(seed_, pass_);
      shift_ = static_cast<Index>(mix(seed, 0) % length_);
      std::iota(order_.begin(), order_.end(), 0);
      for (Index last = count - 1; last > 0; --last)
        std::swap(order_[last], order_[mix(seed, last) % (last + 1)]);
    }
    const Index index = order_[n_dealt++ % count];
    const Index begin = boundary(index), end = boundary(index + 1);
    if (begin < end) return {begin, end, begin};
  }
}

}  // namespace lightkern::lightrnn
