#include "lightrnn/network/batch.hpp"

#include <algorithm>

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
      position.token = static_cast<Index>(lane.rest.begin);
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

bool Chunk::take_next(const Batch& batch, const WordTable& table, Predicts kind, Index most) {
  const bool of_columns = kind == Predicts::column;
  Index next = positions.empty() ? 0 : positions.back() + 1;
  positions.clear();
  inputs.clear();
  targets.clear();
  for (; next < batch.size() && size() < most; ++next) {
    const Batch::Position& position = batch.positions[next];
    if (position.target == Batch::kNoTarget || table.expects_column(position.input) != of_columns) continue;
    positions.push_back(next);
    inputs.push_back(position.input);
    targets.push_back(position.target - (of_columns ? table.column_symbol(0) : 0));
  }
  return size() > 0;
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

}  // namespace lightkern::lightrnn
