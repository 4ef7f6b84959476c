#include "lightrnn/runtime/words/vocabulary.hpp"

#include <algorithm>
#include <numeric>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/text/tokenizer.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr char kBetweenWords = '\0';
constexpr std::size_t kMostVocabularyWords = 1'000'000'000;

Error not_a_vocabulary() { return {"a vocabulary must start with </s> and <unk>, and repeat no word"}; }

std::vector<std::string_view> split_at_nuls(std::string_view text, std::size_t n_words) {
  std::vector<std::string_view> words;
  words.reserve(n_words);
  for (std::size_t start = 0; start <= text.size(); start += words.back().size() + 1) {
    words.push_back(text.substr(start, text.find(kBetweenWords, start) - start));
  }
  return words;
}

// A word's first eight bytes as a number that sorts as they do. No word holds the NUL that pads a short one.
std::uint64_t head_of(std::string_view word) {
  std::uint64_t head = 0;
  for (std::size_t index = 0; index < sizeof head; ++index) {
    head = head << 8U | (index < word.size() ? static_cast<unsigned char>(word[index]) : 0U);
  }
  return head;
}

// Words in the order of the trie: UTF-8 sorts as its code points do. They are copied, as building the trie
// goes through them once for each level, and millions of scattered words would each miss the cache.
struct SortedWords {
  std::string text;
  std::vector<std::uint32_t> indexes;  // where each one was
};

SortedWords sort_words(std::string_view text, std::size_t n_words) {
  const std::vector<std::string_view> words = split_at_nuls(text, n_words);
  struct Key {
    std::uint64_t head;
    std::uint32_t index;
  };
  std::vector<Key> keys;
  keys.reserve(n_words);
  for (std::uint32_t index = 0; index < n_words; ++index) keys.push_back({head_of(words[index]), index});
  std::uint32_t n_comparisons = 0;
  std::sort(keys.begin(), keys.end(), [&](const Key& first, const Key& second) {
    if (++n_comparisons % 65536 == 0) check_cancelled();
    return first.head != second.head ? first.head < second.head : words[first.index] < words[second.index];
  });

  SortedWords sorted;
  sorted.text.reserve(text.size());
  sorted.indexes.reserve(n_words);
  for (const Key& key : keys) {
    if (sorted.indexes.size() % 65536 == 0) check_cancelled();
    if (!sorted.indexes.empty()) sorted.text.push_back(kBetweenWords);
    sorted.text.append(words[key.index]);
    sorted.indexes.push_back(key.index);
  }
  return sorted;
}

}  // namespace

Result<Vocabulary> Vocabulary::from_text(std::string_view text) {
  if (!is_valid_utf8(text)) return Error{"its words are not valid UTF-8"};
  const auto n_words = static_cast<std::size_t>(std::count(text.begin(), text.end(), kBetweenWords)) + 1;
  if (n_words > kMostVocabularyWords) return Error{"a vocabulary has at most 1,000,000,000 words"};
  const SortedWords sorted = sort_words(text, n_words);
  const std::vector<std::string_view> spellings = split_at_nuls(sorted.text, n_words);
  if (std::adjacent_find(spellings.begin(), spellings.end()) != spellings.end()) return not_a_vocabulary();

  std::vector<std::uint32_t> place_of_end;
  Result<WordTrie> trie = WordTrie::build(spellings, place_of_end);
  if (!trie) return trie.error();
  PackedArray::Builder words(n_words, static_cast<std::uint32_t>(n_words - 1));
  for (std::size_t end = 0; end < n_words; ++end) words.set(end, sorted.indexes[place_of_end[end]]);
  return from_trie(std::move(*trie), std::move(words).finish().bytes());
}

Result<Vocabulary> Vocabulary::from_trie(WordTrie trie, const Bytes& words) {
  const std::uint32_t n_words = trie.n_ends();
  const auto word_at_end = PackedArray::view(words, n_words, n_words - 1);
  if (!word_at_end) return Error{"its trie ends another number of words than it lists"};

  std::vector<bool> is_placed(n_words);
  PackedArray::Builder nodes(n_words, trie.n_nodes() - 1);
  for (std::uint32_t node = 0, end = 0; end < n_words; ++node) {
    if (!trie.is_end(node)) continue;
    const std::uint32_t word = (*word_at_end)[end++];
    if (word >= n_words || is_placed[word])
      return Error{"its trie holds a word twice, or one outside the vocabulary"};
    is_placed[word] = true;
    nodes.set(word, node);
  }

  Vocabulary vocabulary;
  vocabulary.trie_ = std::move(trie);
  vocabulary.word_at_end_ = *word_at_end;
  vocabulary.node_of_word_ = std::move(nodes).finish();
  if (vocabulary.find(kEndSpelling) != kEndMark || vocabulary.find(kUnknownSpelling) != kUnknownWord) {
    return not_a_vocabulary();
  }
  return vocabulary;
}

std::string Vocabulary::to_text() const {
  // The trie gives the words in another order, so one walk measures them and a second writes them.
  std::vector<std::size_t> starts(word_at_end_.size() + 1);
  trie_.for_each_word(
      [&](std::uint32_t end, std::string_view word) { starts[word_at_end_[end] + 1] = word.size() + 1; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::string text(starts.back() - 1, kBetweenWords);
  trie_.for_each_word([&](std::uint32_t end, std::string_view word) {
    word.copy(&text[starts[word_at_end_[end]]], word.size());
  });
  return text;
}

Word Vocabulary::find(std::string_view spelling) const {
  const auto node = trie_.find(spelling);
  return node && trie_.is_end(*node) ? word_at(*node) : kEmpty;
}

Word Vocabulary::word_at(WordTrie::Node node) const {
  return static_cast<Word>(word_at_end_[trie_.ends_among({node, node + 1}).first]);
}

Word Vocabulary::find_or_unknown(std::string_view spelling) const {
  const Word word = find(spelling);
  return word == kEmpty ? kUnknownWord : word;
}

std::string Vocabulary::spelling(Word word) const {
  require(0 <= word && word < size(), "no such word");
  std::u32string letters;
  for (WordTrie::Node node = node_of_word_[word]; node != WordTrie::kRoot; node = trie_.parent(node)) {
    letters.push_back(trie_.letter(node));
  }
  std::reverse(letters.begin(), letters.end());
  std::string text;
  append_utf8(letters, text);
  return text;
}

std::size_t Vocabulary::known_start(std::string_view letters) const {
  std::size_t count = 0;
  std::optional<WordTrie::Node> node = WordTrie::kRoot;
  for (std::size_t position = 0; position < letters.size(); ++count) {
    node = trie_.child(*node, next_code_point(letters, position));
    if (!node) break;
  }
  return count;
}

void Vocabulary::for_each_below(WordTrie::Node node, const std::function<void(Word)>& visit) const {
  for (WordTrie::Run level{node, node + 1}; !level.empty(); level = trie_.children(level)) {
    const WordTrie::Run ends = trie_.ends_among(level);
    for (std::uint32_t end = ends.first; end < ends.last; ++end) visit(static_cast<Word>(word_at_end_[end]));
  }
}

}  // namespace lightkern::lightrnn
