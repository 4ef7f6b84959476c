#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/network/word_table.hpp"

namespace lightkern::lightrnn {

struct PairCount {
  std::int64_t first, second, count;
};

// How often each word comes directly before each other. Memory grows with
// the distinct pairs, not with the text.
std::vector<PairCount> count_neighbours(const Text& text);

}  // namespace lightkern::lightrnn
