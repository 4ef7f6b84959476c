// A list of words as one string of bytes, in which millions of them can be kept, or sent to another process.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/cancellation.hpp"
#include "common/matrix.hpp"

namespace lightkern::lightrnn {

// Follows each word. A word of some text may hold any character, even NUL, but UTF-8 never has this byte.
inline constexpr char kAfterSpelling = '\xFF';

inline void append_to_spellings(std::string_view word, std::string& spellings) {
  spellings.append(word).push_back(kAfterSpelling);
}

// Calls visit(word) for each word in order.
template <class Visit>
void for_each_spelling(std::string_view spellings, const Visit& visit) {
  for (std::size_t n_visited = 0; !spellings.empty(); ++n_visited) {
    if (n_visited % 4096 == 0) check_cancelled();
    const std::size_t length = spellings.find(kAfterSpelling);
    require(length != std::string_view::npos, "the last spelling is cut short");
    visit(spellings.substr(0, length));
    spellings.remove_prefix(length + 1);
  }
}

inline std::vector<std::string_view> split_spellings(std::string_view spellings) {
  std::vector<std::string_view> words;
  for_each_spelling(spellings, [&](std::string_view word) { words.push_back(word); });
  return words;
}

}  // namespace lightkern::lightrnn
