#include "lightrnn/runtime/text/corpus_numbering.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "common/matrix.hpp"

namespace lightkern::lightrnn {

CorpusNumbering::CorpusNumbering(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  number(kEndSpelling);
  number(kUnknownSpelling);
}

std::int32_t CorpusNumbering::number(std::string_view spelling) {
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(spelling));
  const std::size_t mask = slots_.size() - 1;
  std::size_t place = hash & mask;
  for (; slots_[place].number >= 0; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.hash == hash && spellings_[slot.number] == spelling) return slot.number;
  }
  require(spellings_.size() < std::numeric_limits<std::int32_t>::max(),
          "the text has too many distinct words to number in 32 bits");
  const auto added = static_cast<std::int32_t>(spellings_.size());
  spellings_.push_back(spelling);
  slots_[place] = {hash, added};
  if (2 * spellings_.size() > slots_.size()) grow();
  return added;
}

std::vector<std::int32_t> CorpusNumbering::read(std::string_view text) {
  std::vector<std::int32_t> numbers;
  while (!text.empty()) {
    const std::size_t line_feed = text.find('\n');
    read_piece(text.substr(0, line_feed), numbers);
    if (line_feed == std::string_view::npos) break;
    end_line(numbers);
    text.remove_prefix(line_feed + 1);
  }
  return numbers;
}

std::vector<std::int32_t> CorpusNumbering::read_listed(const std::vector<std::string_view>& tokens) {
  std::vector<std::int32_t> numbers;
  tokenizer_.take_listed(tokens, words_);
  append_words(numbers);
  line_has_words_ = line_has_words_ || !numbers.empty();
  end_line(numbers);
  return numbers;
}

void CorpusNumbering::read_piece(std::string_view piece, std::vector<std::int32_t>& numbers) {
  const std::size_t n_before = numbers.size();
  if (tokenizer_.splits_chunks_apart(piece)) {
    read_chunks(piece, numbers);
  } else {
    split_and_append(piece, numbers);
  }
  line_has_words_ = line_has_words_ || numbers.size() > n_before;
}

void CorpusNumbering::read_chunks(std::string_view piece, std::vector<std::int32_t>& numbers) {
  cache_.suit(spellings_.size());
  padded_.assign(piece).append(sizeof(ChunkCache::Key), ' ');
  const std::string_view text = padded_;
  // The entries are all asked for first, so that the waits for memory overlap.
  chunks_.clear();
  for (std::size_t start = 0, end = 0; start < piece.size(); start = end + 1) {
    end = text.find(' ', start);
    if (end == start) continue;
    Chunk& chunk = chunks_.emplace_back();
    chunk.text = text.substr(start, end - start);
    if (chunk.text.size() > ChunkCache::kMostBytes) continue;
    chunk.key = ChunkCache::key_of(chunk.text);
    chunk.entry = &cache_.entry_for(chunk.key);
    Eigen::internal::prefetch(chunk.entry);
    Eigen::internal::prefetch(&chunk.entry->n_words);
  }

  for (const auto& [chunk, key, entry] : chunks_) {
    if (entry != nullptr && ChunkCache::holds(*entry, key)) {
      for (std::size_t i = 0; i < entry->n_words; ++i) numbers.push_back(entry->numbers[i]);
      continue;
    }
    split_and_append(chunk, numbers);
    if (entry == nullptr || words_.size() > ChunkCache::kMostWords) continue;
    entry->key = key;
    entry->n_words = static_cast<std::uint32_t>(words_.size());
    std::copy(numbers.end() - entry->n_words, numbers.end(), entry->numbers.begin());
  }
}

void CorpusNumbering::split_and_append(std::string_view text, std::vector<std::int32_t>& numbers) {
  tokenizer_.split(text, words_);
  append_words(numbers);
}

void CorpusNumbering::append_words(std::vector<std::int32_t>& numbers) {
  for (std::size_t i = 0; i < words_.size(); ++i) numbers.push_back(number(words_[i]));
}

void CorpusNumbering::end_line(std::vector<std::int32_t>& numbers) {
  if (line_has_words_ || tokenizer_.keep_blank_lines) numbers.push_back(number(kEndSpelling));
  line_has_words_ = false;
}

void CorpusNumbering::grow() {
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
