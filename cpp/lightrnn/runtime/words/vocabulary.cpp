#include "lightrnn/runtime/words/vocabulary.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/text/tokenizer.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr char kBetweenWords = '\0';
constexpr std::size_t kMostVocabularyWords = 1'000'000'000;

Error not_a_vocabulary() { return {"a vocabulary must start with </s> and <unk>, and repeat no word"}; }

// Each word with its index, in the order of the trie: UTF-8 sorts as its code points do.
std::vector<std::pair<std::string_view, std::uint32_t>> sort_spellings(std::string_view text,
                                                                       std::size_t n_words) {
  std::vector<std::pair<std::string_view, std::uint32_t>> words;
  words.reserve(n_words);
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(kBetweenWords, start), text.size());
    words.emplace_back(text.substr(start, end - start), static_cast<std::uint32_t>(words.size()));
    start = end + 1;
  }
  std::uint32_t n_comparisons = 0;
  std::sort(words.begin(), words.end(), [&](const auto& first, const auto& second) {
    if (++n_comparisons % 65536 == 0) check_cancelled();
    return first.first < second.first;
  });
  return words;
}

template <class ParentOf>
void append_spelling(const WordTrie& trie, WordTrie::Node node, const ParentOf& parent_of,
                     std::string& text) {
  std::u32string letters;
  for (; node != WordTrie::kRoot; node = parent_of(node)) letters.push_back(trie.letter(node));
  std::reverse(letters.begin(), letters.end());
  append_utf8(letters, text);
}

}  // namespace

Result<Vocabulary> Vocabulary::from_text(std::string_view text) {
  if (!is_valid_utf8(text)) return Error{"its words are not valid UTF-8"};
  const auto n_words = static_cast<std::size_t>(std::count(text.begin(), text.end(), kBetweenWords)) + 1;
  if (n_words > kMostVocabularyWords) return Error{"a vocabulary has at most 1,000,000,000 words"};
  const auto sorted = sort_spellings(text, n_words);
  std::vector<std::string_view> spellings;
  spellings.reserve(n_words);
  for (const auto& [spelling, word] : sorted) spellings.push_back(spelling);
  if (std::adjacent_find(spellings.begin(), spellings.end()) != spellings.end()) return not_a_vocabulary();

  std::vector<std::uint32_t> place_of_end;
  Result<WordTrie> trie = WordTrie::build(spellings, place_of_end);
  if (!trie) return trie.error();
  PackedArray::Builder words(n_words, static_cast<std::uint32_t>(n_words - 1));
  for (std::size_t end = 0; end < n_words; ++end) words.set(end, sorted[place_of_end[end]].second);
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
  const std::vector<WordTrie::Node> parents = trie_.parents();
  std::string text;
  for (Word word = 0; word < size(); ++word) {
    if (word % 65536 == 0) check_cancelled();
    if (word > 0) text.push_back(kBetweenWords);
    append_spelling(trie_, node_of_word_[word], [&](WordTrie::Node node) { return parents[node]; }, text);
  }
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
  std::string text;
  append_spelling(trie_, node_of_word_[word], [&](WordTrie::Node node) { return trie_.parent(node); }, text);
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
