#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace lightkern::lightrnn {

// Remembers the word numbers of recent chunks, a chunk being the raw text between two spaces. Most of a
// corpus is a few thousand chunks over and over, which then need no tokenizing.
class ChunkCache {
 public:
  static constexpr std::size_t kMostBytes = 31, kMostWords = 3;

  // A chunk's bytes, zeros, and lastly its length. Keys of one size compare without a branch.
  using Key = std::array<std::uint64_t, 4>;

  struct Entry {
    Key key = {};  // no chunk is empty, so this matches none
    std::array<std::int32_t, kMostWords> numbers = {};
    std::uint32_t n_words = 0;
  };

  // `chunk` has at most kMostBytes, and sizeof(Key) bytes from its start must be readable.
  static Key key_of(std::string_view chunk) {
    static constexpr std::array<std::uint64_t, 8> kOnesThenZeros = {~0ULL, ~0ULL, ~0ULL, ~0ULL};
    Key key, mask;
    std::memcpy(&key, chunk.data(), sizeof key);
    std::memcpy(&mask, reinterpret_cast<const char*>(&kOnesThenZeros) + sizeof mask - chunk.size(),
                sizeof mask);
    for (std::size_t i = 0; i < key.size(); ++i) key[i] &= mask[i];
    key.back() |= static_cast<std::uint64_t>(chunk.size()) << 56U;
    return key;
  }

  static bool holds(const Entry& entry, const Key& key) {
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < key.size(); ++i) difference |= entry.key[i] ^ key[i];
    return difference == 0;
  }

  // The one entry that may hold `key`.
  Entry& entry_for(const Key& key) {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    std::uint64_t hash = 0;
    for (const std::uint64_t part : key) hash = (hash ^ hash >> 32U ^ part) * kGoldenRatio;
    return entries_[(hash >> 40U) & (entries_.size() - 1)];
  }

  // Keeps the cache in proportion to a vocabulary, up to 12 MB. Growing empties it.
  void suit(std::size_t n_words) {
    constexpr std::size_t kMostEntries = 1U << 18;
    if (entries_.size() < kMostEntries && entries_.size() < 2 * n_words)
      entries_.assign(4 * entries_.size(), {});
  }

 private:
  std::vector<Entry> entries_ = std::vector<Entry>(256);  // a power of two
};

}  // namespace lightkern::lightrnn
