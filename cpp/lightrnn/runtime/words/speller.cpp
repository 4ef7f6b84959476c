#include "lightrnn/runtime/words/speller.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

// Each distinct letter that known words go on with gives the n-grams the say of this many words, as in
// Witten-Bell smoothing. On Russian validation text, anything from 1 to 4 is within 1% of it.
constexpr double kEscapePerBranch = 2;
// Known words count only if they end within this many letters, which bounds the work for a letter.
constexpr int kLettersAhead = 16;
// A file may say that a word is sure to end, and yet a longer one must get a finite score.
constexpr double kLeastChanceToGoOn = 1e-12;

double stored_weight(std::uint8_t byte) {
  static const auto table = [] {
    std::array<double, 256> weights{};
    for (std::size_t code = 0; code < weights.size(); ++code) {
      weights[code] = std::exp2(-static_cast<double>(code) / Speller::kStepsPerBit);
    }
    return weights;
  }();
  return table[byte];
}

// With nothing to go by, letters that take one, two, three and four bytes in UTF-8 share a half, a quarter,
// an eighth and an eighth.
double blind_chance(char32_t letter) {
  if (letter < 0x80) return 0.5 / 0x80;
  if (letter < 0x800) return 0.25 / (0x800 - 0x80);
  return letter < 0x10000 ? 0.125 / (0x10000 - 0x800) : 0.125 / 0x100000;
}

// The words that end at these nodes, or within kLettersAhead letters of their parent.
double count_words(const WordTrie& trie, WordTrie::Run level) {
  std::uint32_t count = 0;
  for (int depth = 0; depth < kLettersAhead && !level.empty(); ++depth, level = trie.children(level)) {
    const WordTrie::Run ends = trie.ends_among(level);
    count += ends.last - ends.first;
  }
  return count;
}

// Mixes `fallback` with the share of the known words below `node` that go on through `child`.
double chance_by_known_words(const WordTrie& trie, WordTrie::Node node, std::optional<WordTrie::Node> child,
                             double fallback) {
  const WordTrie::Run children = trie.children_of(node);
  if (children.empty()) return fallback;
  const double escape = kEscapePerBranch * (children.last - children.first);
  const double n_alike = child ? count_words(trie, {*child, *child + 1}) : 0;
  return (n_alike + escape * fallback) / (count_words(trie, children) + escape);
}

}  // namespace

char32_t as_gram_letter(char32_t letter) {
  return letter == Speller::kBoundary ? kReplacementCharacter : letter;
}

Result<Speller> Speller::open(WordTrie grams, const Bytes& weights, const Bytes& escapes) {
  if (weights.size != grams.n_nodes() || escapes.size != grams.n_nodes()) {
    return Error{"its speller has another number of weights than of n-grams"};
  }
  Speller speller;
  speller.grams_ = std::move(grams);
  speller.weights_ = weights;
  speller.escapes_ = escapes;
  constexpr WordTrie::Node kRoot = WordTrie::kRoot;
  speller.total_at_root_ = speller.total_weight(kRoot, speller.grams_.children_of(kRoot));
  return speller;
}

double Speller::total_weight(WordTrie::Node context, WordTrie::Run children) const {
  double total = stored_weight(escapes_.data[context]);
  for (WordTrie::Node child = children.first; child < children.last; ++child) {
    total += stored_weight(weights_.data[child]);
  }
  return total;
}

double Speller::chance_by_grams(const Contexts& contexts, char32_t letter, Contexts& next) const {
  double chance = blind_chance(letter);
  next.assign(1, WordTrie::kRoot);
  for (std::size_t length = 0; length < contexts.size(); ++length) {
    const WordTrie::Node context = contexts[length];
    const WordTrie::Run children = grams_.children_of(context);
    const std::optional<WordTrie::Node> gram = grams_.find_among(children, letter);
    const double own = gram ? stored_weight(weights_.data[*gram]) : 0;
    const double total = length == 0 ? total_at_root_ : total_weight(context, children);
    chance = (own + stored_weight(escapes_.data[context]) * chance) / total;
    if (gram && next.size() == length + 1 && next.size() < kOrder) next.push_back(*gram);
  }
  return chance;
}

double Speller::log_prob(const Vocabulary& vocabulary, std::string_view letters, bool is_finished) const {
  const WordTrie& known = vocabulary.trie();
  std::optional<WordTrie::Node> start = WordTrie::kRoot;  // the letters so far, while a known word starts so
  Contexts contexts, next;
  chance_by_grams({WordTrie::kRoot}, kBoundary, contexts);

  double total = 0;
  for (std::size_t position = 0, n_read = 1; position < letters.size(); ++n_read) {
    if (n_read % 65536 == 0) check_cancelled();
    // A new word cannot end where a known one does, so the letters share that chance too.
    const double chance_to_end =
        start && known.is_end(*start) ? chance_by_grams(contexts, kBoundary, next) : 0;
    const char32_t letter = next_code_point(letters, position);
    double chance = chance_by_grams(contexts, as_gram_letter(letter), next) /
                    std::max(1 - chance_to_end, kLeastChanceToGoOn);
    if (start) {
      const std::optional<WordTrie::Node> child = known.child(*start, letter);
      chance = chance_by_known_words(known, *start, child, chance);
      start = child;
    }
    total += std::log(chance);
    contexts.swap(next);
  }
  if (!is_finished) return total;
  if (start && known.is_end(*start)) return -kInfinity;
  const double chance = chance_by_grams(contexts, kBoundary, next);
  return total + std::log(start ? chance_by_known_words(known, *start, std::nullopt, chance) : chance);
}

}  // namespace lightkern::lightrnn
