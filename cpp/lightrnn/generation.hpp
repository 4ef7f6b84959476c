#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/inference.hpp"

namespace lightkern::lightrnn {

struct Sampling {
  Index max_words = 0;
  double temperature = 1;  // words are drawn in proportion to P^(1 / temperature); 0 takes the likeliest
  Word banned = kEmpty;    // never drawn
  std::uint64_t seed = 0;
};

// The words that follow `state`, up to but without the end mark.
std::vector<Word> generate(const Predictor& predictor, State state, const Sampling& sampling);

}  // namespace lightkern::lightrnn
