#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lightkern::lightrnn {

// Numbers distinct words in the order of their first appearance. Spellings lie in one buffer and
// slots hold eight bytes, so a large vocabulary stays in cache where a table of objects does not.
class WordNumbering {
 public:
  static constexpr char kSeparator = '\0';

  // The number of each word in `words`, which has a separator between each word and the next.
  std::vector<std::int32_t> number(std::string_view words);
  // The same for UTF-8 text, split at whitespace exactly as Python's str.split does.
  std::vector<std::int32_t> number_text(std::string_view text);

  std::size_t size() const { return starts_.size() - 1; }

  // Every word in order of number, each followed by a separator.
  const std::string& spellings() const { return spellings_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;
  };

  std::int32_t find_or_add(std::string_view word);
  std::string_view spelling(std::int32_t number) const;
  void grow();

  std::vector<Slot> slots_ = std::vector<Slot>(1024);  // a power of two, at most half full
  std::vector<std::size_t> starts_ = {0};
  std::string spellings_;
};

}  // namespace lightkern::lightrnn
