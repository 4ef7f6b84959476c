#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "lightrnn/runtime/words/vocabulary.hpp"

namespace lightkern::lightrnn {

constexpr int kMostTypos = 2;

// How loosely typed letters may match the start of a word.
struct Matching {
  int max_typos = 0;  // letters that are wrong, missing, extra, or swapped with the next; at most kMostTypos
  bool ignore_case = false;
};

// Finds the words that someone may have begun. A word's typos are the least edit distance between the
// typed letters and any start of it.
class TypedLetters {
 public:
  // There are always fewer typos than letters, or every word would match.
  TypedLetters(std::string_view letters, Matching matching);

  bool empty() const { return letters_.empty(); }
  int max_typos() const { return max_typos_; }

  // More than max_typos() if `word` does not match.
  int typos_in(std::string_view word) const;
  // Calls visit(word, typos) for each word that matches, in no useful order.
  void for_each_match(const Vocabulary& vocabulary, const std::function<void(Word, int)>& visit) const;

 private:
  // One row of the table of edit distances, less all that is too far from its diagonal to matter: cell i is
  // for depth + i - kMostTypos typed letters.
  using Band = std::array<int, 2 * kMostTypos + 1>;

  // The comparison after a word's first `depth` letters.
  struct Progress {
    Index depth;
    Band distances, before;  // and those a letter earlier, for swaps
    char32_t last_letter;
    int typos;  // the least so far, for all the typed letters
  };

  Progress start() const;
  Progress after(const Progress& progress, char32_t letter) const;
  // Whether no further letter can lower the typos.
  static bool is_settled(const Progress& progress);

  std::u32string letters_;
  bool ignore_case_;
  int max_typos_ = 0;
};

}  // namespace lightkern::lightrnn
