#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lightrnn/runtime/search/suggestions.hpp"

namespace lightkern::lightrnn {

// Follows one text as it is typed. A key costs only what it changes: finished words are read once, and
// the letters of one word share a search. Use one for each thread. The model must outlive it.
class Suggester {
 public:
  explicit Suggester(const LanguageModel& model);

  // `typed` is the text before the cursor, of which the last line counts. If that ends within a word,
  // the suggestions complete it. The answer does not depend on earlier calls.
  std::vector<Suggestion> suggest(std::string_view typed, Index k, Matching matching = {},
                                  const Memory* memory = nullptr);

 private:
  WordSearch& search_after(const std::vector<Token>& context);

  const LanguageModel& model_;
  Predictor predictor_;
  std::vector<WordKey> context_;      // the finished words of the sentence
  std::vector<State> recent_states_;  // those after its last few words, for going back; the newest is last
  std::optional<WordSearch> search_;  // for the word after them
};

}  // namespace lightkern::lightrnn
