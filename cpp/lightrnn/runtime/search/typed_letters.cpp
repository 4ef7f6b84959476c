#include "lightrnn/runtime/search/typed_letters.hpp"

#include <algorithm>

#include "lightrnn/runtime/text/unicode.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

// Letter by letter, so İ is a plain i, and the final ς is the σ that it would be in an unfinished word.
char32_t without_case(char32_t letter) {
  if (letter < 0x80) return U'A' <= letter && letter <= U'Z' ? letter - U'A' + U'a' : letter;
  const char32_t lower = unicode::lower_case({&letter, 1}).front();
  return lower == U'ς' ? U'σ' : lower;
}

}  // namespace

TypedLetters::TypedLetters(std::string_view letters, Matching matching)
    : letters_(decode_utf8(letters)), ignore_case_(matching.ignore_case) {
  require(0 <= matching.max_typos && matching.max_typos <= kMostTypos, "max_typos must be 0, 1 or 2");
  if (ignore_case_) std::transform(letters_.begin(), letters_.end(), letters_.begin(), without_case);
  if (!empty()) max_typos_ = static_cast<int>(std::min<std::size_t>(matching.max_typos, letters_.size() - 1));
}

// Distances are capped at one more than max_typos_, which stands for any more.
TypedLetters::Progress TypedLetters::start() const {
  const int too_many = max_typos_ + 1;
  Progress progress{0, {}, {}, 0, empty() ? 0 : too_many};
  progress.distances.fill(too_many);
  progress.before.fill(too_many);
  for (int n_typed = 0; n_typed <= max_typos_; ++n_typed) progress.distances[kMostTypos + n_typed] = n_typed;
  return progress;
}

TypedLetters::Progress TypedLetters::after(const Progress& progress, char32_t letter) const {
  if (ignore_case_) letter = without_case(letter);
  const int too_many = max_typos_ + 1;
  const auto n_letters = static_cast<Index>(letters_.size());
  Progress next{progress.depth + 1, {}, progress.distances, letter, progress.typos};
  next.distances.fill(too_many);
  for (std::size_t cell = 0; cell < next.distances.size(); ++cell) {
    const Index n_typed = next.depth + static_cast<Index>(cell) - kMostTypos;
    if (n_typed < 0 || n_typed > n_letters) continue;
    int& distance = next.distances[cell];
    const auto consider = [&](int candidate) { distance = std::min(distance, candidate); };
    if (cell + 1 < next.distances.size()) consider(progress.distances[cell + 1] + 1);  // a missing letter
    if (cell > 0) consider(next.distances[cell - 1] + 1);                              // an extra one
    if (n_typed >= 1) consider(progress.distances[cell] + (letters_[n_typed - 1] == letter ? 0 : 1));
    if (n_typed >= 2 && letters_[n_typed - 2] == letter && letters_[n_typed - 1] == progress.last_letter) {
      consider(progress.before[cell] + 1);
    }
    if (n_typed == n_letters) next.typos = std::min(next.typos, distance);
  }
  return next;
}

bool TypedLetters::is_settled(const Progress& progress) {
  return *std::min_element(progress.distances.begin(), progress.distances.end()) >= progress.typos;
}

int TypedLetters::typos_in(std::string_view word) const {
  Progress progress = start();
  for (std::size_t position = 0; position < word.size() && !is_settled(progress);) {
    progress = after(progress, next_code_point(word, position));
  }
  return progress.typos;
}

void TypedLetters::for_each_match(const Vocabulary& vocabulary,
                                  const std::function<void(Word, int)>& visit) const {
  const WordTrie& trie = vocabulary.trie();
  std::vector<std::pair<WordTrie::Node, Progress>> pending{{WordTrie::kRoot, start()}};
  while (!pending.empty()) {
    const WordTrie::Node node = pending.back().first;
    const Progress progress = pending.back().second;
    pending.pop_back();
    const bool matches = progress.typos <= max_typos_;
    if (is_settled(progress)) {
      if (matches) vocabulary.for_each_below(node, [&](Word word) { visit(word, progress.typos); });
      continue;
    }
    if (matches && trie.is_end(node)) visit(vocabulary.word_at(node), progress.typos);
    const WordTrie::Run children = trie.children_of(node);
    for (WordTrie::Node child = children.first; child < children.last; ++child) {
      pending.emplace_back(child, after(progress, trie.letter(child)));
    }
  }
}

}  // namespace lightkern::lightrnn
