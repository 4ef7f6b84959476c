#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/network/batch.hpp"

namespace lightkern::lightrnn {

// Deals a text out for ever in shuffled segments of about `length` words, cut at line ends where
// there are any. Each pass covers every word once, and cuts elsewhere. The deal depends only on
// the seed and the count of segments dealt, which the caller keeps.
class ShuffledSegments {
 public:
  ShuffledSegments(const Text& text, Index length, std::uint64_t seed);
  Segment next(std::int64_t& n_dealt);

 private:
  void shuffle(std::int64_t pass);
  // Where segment number `index` of this pass begins.
  Index boundary(Index index) const;

  Text text_;
  Index length_;
  std::uint64_t seed_;
  std::int64_t pass_ = -1;
  Index shift_ = 0;
  std::vector<Index> order_;
};

}  // namespace lightkern::lightrnn
