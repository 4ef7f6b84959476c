#include "lightrnn/word_numbering.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <stdexcept>

namespace lightkern::lightrnn {
namespace {

// The length in bytes of the whitespace character at `at`, or 0.
std::size_t whitespace_length(std::string_view text, std::size_t at) {
  const auto byte = [&](std::size_t offset) -> unsigned {
    return at + offset < text.size() ? static_cast<unsigned char>(text[at + offset]) : 0;
  };
  const unsigned first = byte(0);
  if (first <= ' ') return first >= 0x1C || ('\t' <= first && first <= '\r') ? 1 : 0;
  if (first == 0xC2) return byte(1) == 0x85 || byte(1) == 0xA0 ? 2 : 0;
  if (first - 0xE1 > 2) return 0;
  const unsigned code = (first & 0xFU) << 12 | (byte(1) & 0x3FU) << 6 | (byte(2) & 0x3FU);
  const bool is_space = code == 0x1680 || (0x2000 <= code && code <= 0x200A) || code == 0x2028 ||
                        code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
  return is_space ? 3 : 0;
}

}  // namespace

std::vector<std::int32_t> WordNumbering::number(std::string_view words) {
  std::vector<std::int32_t> numbers;
  for (std::size_t start = 0; start < words.size();) {
    const std::size_t stop = std::min(words.find(kSeparator, start), words.size());
    numbers.push_back(find_or_add(words.substr(start, stop - start)));
    start = stop + 1;
  }
  return numbers;
}

std::vector<std::int32_t> WordNumbering::number_text(std::string_view text) {
  std::vector<std::int32_t> numbers;
  for (std::size_t start = 0; start < text.size();) {
    std::size_t stop = start;
    while (stop < text.size() && whitespace_length(text, stop) == 0) ++stop;
    if (stop > start) numbers.push_back(find_or_add(text.substr(start, stop - start)));
    start = stop + whitespace_length(text, stop);
  }
  return numbers;
}

std::int32_t WordNumbering::find_or_add(std::string_view word) {
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(word));
  const std::size_t mask = slots_.size() - 1;
  std::size_t place = hash & mask;
  for (; slots_[place].number >= 0; place = (place + 1) & mask) {
    if (slots_[place].hash == hash && spelling(slots_[place].number) == word) return slots_[place].number;
  }
  if (size() == static_cast<std::size_t>(std::numeric_limits<std::int32_t>::max())) {
    throw std::invalid_argument("the text has too many distinct words to number in 32 bits");
  }
  const auto added = static_cast<std::int32_t>(size());
  spellings_.append(word).push_back(kSeparator);
  starts_.push_back(spellings_.size());
  slots_[place] = {hash, added};
  if (2 * size() > slots_.size()) grow();
  return added;
}

std::string_view WordNumbering::spelling(std::int32_t number) const {
  return {spellings_.data() + starts_[number], starts_[number + 1] - starts_[number] - 1};
}

void WordNumbering::grow() {
  std::vector<Slot> larger(2 * slots_.size());
  const std::size_t mask = larger.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.number < 0) continue;
    std::size_t place = slot.hash & mask;
    while (larger[place].number >= 0) place = (place + 1) & mask;
    larger[place] = slot;
  }
  slots_ = std::move(larger);
}

}  // namespace lightkern::lightrnn
