#pragma once

#include <optional>

#include "assignment/table_losses.hpp"

namespace lightkern {

// Words whose losses are multiples of one word's, but for constants, all rank the cells alike. They would
// outbid one another for a long time, yet sorting solves their problem: the largest multiple takes the
// best cell. As in a square problem, blanks follow the words, one for each spare cell.
struct SortedMatching {
  static constexpr Index kUnmatched = -1;
  // Of each word and blank. A word is unmatched if it is no such multiple, or one only to float's precision.
  Indexes cells;
  Values prices;  // at which no matched word or blank has a cheaper cell than its own
};

// Nothing if more than a few words break the pattern. `widest` is the word whose losses are finite and
// differ most.
template <typename T>
std::optional<SortedMatching> match_proportional_words(const StoredLosses<T>& losses, Index widest);

}  // namespace lightkern
