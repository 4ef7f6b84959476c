// The steps in which one set of text rules differs from another. Tokenizer puts them in order.
#pragma once

#include <string>
#include <string_view>

#include "lightrnn/runtime/text/unicode.hpp"

namespace lightkern::lightrnn {

struct RuleSet {
  // What is done to a whole line before its sentences and marks are looked for.
  void (*prepare_line)(std::u32string& line);
  // `line` with an end mark after each sentence that ends within it.
  std::u32string (*mark_sentence_ends)(std::u32string_view line);
  void (*normalize)(std::u32string& text, bool lowercase);

  bool (*starts_word)(char32_t code);
  bool (*continues_word)(char32_t code);
  bool (*joins_letters)(char32_t code);
  bool (*joins_digits)(char32_t code);
  // Where the punctuation mark or symbol that starts at text[at] ends.
  std::size_t (*symbol_end)(std::u32string_view text, std::size_t at);
};

extern const RuleSet kListedMarkRules;
extern const RuleSet kUnicodeRules;

// The first place from `at` on whose character fails `test`, or the text's end.
template <class Test>
std::size_t skip_while(std::u32string_view text, std::size_t at, const Test& test) {
  while (at < text.size() && test(text[at])) ++at;
  return at;
}

inline std::size_t skip_spaces(std::u32string_view text, std::size_t at) {
  return skip_while(text, at, [](char32_t code) { return unicode::is(code, unicode::kSpace); });
}

// The English titles and the like whose full stop ends no sentence.
inline bool is_listed_abbreviation(std::u32string_view word) {
  for (const char32_t* listed :
       {U"Mr", U"Mrs", U"Ms", U"Dr", U"Prof", U"St", U"Jr", U"Sr", U"vs", U"Fig", U"No"}) {
    if (word == listed) return true;
  }
  return false;
}

}  // namespace lightkern::lightrnn
