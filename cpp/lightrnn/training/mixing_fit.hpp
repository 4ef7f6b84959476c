// Fits how much say a memory has beside a network, on text that the network has not been trained on.
#pragma once

#include <vector>

#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/words/token.hpp"

namespace lightkern::lightrnn {

// Collects what the network and a memory made of each word of some texts, and then finds the mixing under
// which those words are likeliest.
class MixingFit {
 public:
  // Texts may come with different models.
  void read(const LanguageModel& model, const SpelledText& text);

  // The less text there is, the nearer the result stays to `start`. It is never worse on that text.
  Mixing solve(const Mixing& start) const;

  struct Sample {
    Cues cues;
    BySource totals, counts;     // of all words, and of the one that came
    double network_probability;  // of that one, with its spelling
  };

 private:
  std::vector<Sample> samples_;
};

}  // namespace lightkern::lightrnn
