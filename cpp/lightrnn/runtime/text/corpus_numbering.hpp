#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lightrnn/runtime/text/chunk_cache.hpp"
#include "lightrnn/runtime/text/tokenizer.hpp"

namespace lightkern::lightrnn {

// Reads a corpus as numbers: 0 is the end mark, 1 the unknown word, and other words follow in the order
// of their first appearance. Spellings lie in one buffer and slots hold eight bytes, so a large
// vocabulary stays in cache where a table of objects does not.
class CorpusNumbering {
 public:
  explicit CorpusNumbering(const Tokenizer& tokenizer);

  // The number of a word that is already normalised.
  std::int32_t number(std::string_view spelling);

  // The numbers of the words in `text`, with an end mark for each line feed that ends a line of words.
  // What follows the last line feed is a piece of a line, which the next call goes on with.
  std::vector<std::int32_t> read(std::string_view text);

  // The same for one whole line, given as tokens.
  std::vector<std::int32_t> read_listed(const std::vector<std::string_view>& tokens);

  // Every word so far, in order of number.
  const Words& spellings() const { return spellings_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;
  };

  struct Chunk {
    std::string_view text;
    ChunkCache::Key key;
    ChunkCache::Entry* entry;  // null if the chunk is too long to keep
  };

  void read_piece(std::string_view piece, std::vector<std::int32_t>& numbers);
  void read_chunks(std::string_view piece, std::vector<std::int32_t>& numbers);
  void split_and_append(std::string_view text, std::vector<std::int32_t>& numbers);
  void append_words(std::vector<std::int32_t>& numbers);
  void end_line(std::vector<std::int32_t>& numbers);
  void grow();

  Tokenizer tokenizer_;
  std::vector<Slot> slots_ = std::vector<Slot>(1024);  // a power of two, at most half full
  Words spellings_;
  ChunkCache cache_;
  // Scratch space
  Words words_;
  std::string padded_;
  std::vector<Chunk> chunks_;
  bool line_has_words_ = false;
};

}  // namespace lightkern::lightrnn
