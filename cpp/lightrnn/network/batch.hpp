#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lightrnn/network/word_table.hpp"

namespace lightkern::lightrnn {

// Words [begin, end) of a text, read from the start state. Those before `scored_from` only warm
// the state up.
struct Segment {
  std::int64_t begin = 0, end = 0, scored_from = 0;

  Index length() const { return static_cast<Index>(end - begin); }
};

// One reader of a batch: what is left of its segment, and the symbol that it reads next.
struct Lane {
  Segment rest;
  std::int64_t input = 0;
};

// Hands out the next segment, which must not be empty, or returns false.
using SegmentSource = std::function<bool(Segment&)>;

// T steps of B lanes. A word may straddle two batches, and a lane may hold several segments.
struct Batch {
  static constexpr Symbol kNoTarget = -1;

  struct Position {
    Symbol input, target;
    Index token;  // the target's place in the text
    bool starts_segment;
  };

  Index n_lanes = 0;
  Index n_steps = 0;  // 0 once the source has run dry
  Index n_words = 0;  // scored words that end in this batch
  std::vector<Position> positions;

  Index size() const { return n_lanes * n_steps; }
  void fill(const Text& text, const WordTable& table, Lane* lanes, Index lane_count, Index max_steps,
            const SegmentSource& next_segment);
};

enum class Predicts { row, column };

// Some of a batch's positions with one kind of target, whose softmaxes make one product.
struct Chunk {
  std::vector<Index> positions;
  std::vector<Symbol> inputs;  // for columns, these are their rows
  std::vector<Index> targets;  // as an index among the rows, or among the columns

  Index size() const { return static_cast<Index>(positions.size()); }
  // Moves on to the next `most` such positions. Returns false once there are none.
  bool take_next(const Batch& batch, const WordTable& table, Predicts kind, Index most);
};

// A source of the segments in [first, last), which the caller keeps alive.
SegmentSource listed_segments(const Segment* first, const Segment* last);

// Each line of a text, as a segment.
std::vector<Segment> split_lines(const Text& text);

}  // namespace lightkern::lightrnn
