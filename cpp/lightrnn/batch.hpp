#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lightrnn/word_table.hpp"

namespace lightkern::lightrnn {

// Words [begin, end) of a text, read from the start state. Those before `scored_from` only warm
// the state up.
struct Segment {
  std::int64_t begin = 0, end = 0, scored_from = 0;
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

// A source of the segments in [first, last), which the caller keeps alive.
SegmentSource listed_segments(const Segment* first, const Segment* last);

// Each line of a text, as a segment.
std::vector<Segment> split_lines(const Text& text);

// Deals a text out for ever in shuffled segments of about `length` words, cut at line ends where
// there are any. Each pass covers every word once, and cuts elsewhere. The deal depends only on
// the seed and the count of segments dealt, which the caller keeps.
class ShuffledSegments {
 public:
  ShuffledSegments(const Text& text, Index length, std::uint64_t seed);
  Segment next(std::int64_t& n_dealt);

 private:
  Index boundary(Index index) const;

  Text text_;
  Index length_;
  std::uint64_t seed_;
  Index pass_ = -1, shift_ = 0;
  std::vector<Index> order_;
};

}  // namespace lightkern::lightrnn
