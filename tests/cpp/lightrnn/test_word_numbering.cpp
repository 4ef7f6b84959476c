#include <doctest/doctest.h>

#include <map>
#include <random>

#include "lightrnn/word_numbering.hpp"

using lightkern::lightrnn::WordNumbering;

TEST_CASE("words are numbered by first appearance, across calls and as the table grows") {
  WordNumbering numbering;
  std::map<std::string, std::int32_t> reference;
  std::string spellings;
  std::mt19937 random(0);
  CHECK(numbering.number("").empty());
  for (int call = 0; call < 5; ++call) {
    std::string block;
    std::vector<std::int32_t> expected;
    for (int index = 0; index < 4000; ++index) {
      const std::string word = std::to_string(random() % 9000);
      const auto [entry, is_new] = reference.emplace(word, reference.size());
      if (is_new) spellings += word + WordNumbering::kSeparator;
      expected.push_back(entry->second);
      block += word + WordNumbering::kSeparator;
    }
    block.pop_back();
    CHECK(numbering.number(block) == expected);
  }
  CHECK(numbering.size() == reference.size());
  CHECK(numbering.spellings() == spellings);
}
