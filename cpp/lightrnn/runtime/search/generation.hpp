#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lightrnn/runtime/inference.hpp"
#include "lightrnn/runtime/language_model.hpp"

namespace lightkern::lightrnn {

struct Sampling {
  Index max_words = 0;
  double temperature = 1;     // words are drawn in proportion to P^(1 / temperature); 0 takes the likeliest
  bool skip_unknown = false;  // never draws <unk>
  std::uint64_t seed = 0;
};

// The words that follow `state`, up to but without the end mark.
std::vector<Word> sample_words(const Predictor& predictor, State state, const Sampling& sampling);
// The same, as a line of text.
std::string generate(const LanguageModel& model, State state, const Sampling& sampling);

}  // namespace lightkern::lightrnn
