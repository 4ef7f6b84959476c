// The likeliest next words, as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/memory/memory.hpp"
#include "lightrnn/runtime/search/typed_letters.hpp"
#include "lightrnn/runtime/search/word_search.hpp"

namespace lightkern::lightrnn {

// About the chance of one particular slip: a few letters in a hundred are mistyped, each in dozens of ways.
constexpr double kTypoChance = 1e-3;

struct Suggestion {
  std::string word;
  // Among all words, not only among those that were asked for; times kTypoChance for each typo.
  double probability;
};

struct Query {
  Index k = 3;                     // at least 1
  std::string_view starts_with{};  // as typed: it is normalised as the model's words are
  bool skip_marks = true;          // leaves out </s> and <unk>
  Matching matching{};
};

// Exactly the k likeliest words that suit `query`, best first; fewer if fewer do. They are words of the
// vocabulary, or of `memory`, which must suit the model.
std::vector<Suggestion> predict_next(const LanguageModel& model, const State& state, const Query& query,
                                     const Memory* memory = nullptr);
// The same, with a search that may already have scored some rows.
std::vector<Suggestion> best_suggestions(const LanguageModel& model, WordSearch& search, const Query& query,
                                         const Memory* memory);

}  // namespace lightkern::lightrnn
