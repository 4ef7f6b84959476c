// Counts the letter n-grams of distinct words, keeps the commonest, and turns their counts into weights.
#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/text/utf8.hpp"
#include "lightrnn/runtime/words/speller.hpp"

namespace lightkern::lightrnn {
namespace {

// These bound the time and the memory of counting. An even sample of words spells as all of them do.
constexpr std::size_t kMostWordsCounted = 250'000, kMostGramsCounted = 1 << 20, kLongestWordCounted = 100;
// An n-gram takes 3.3 bytes in a file. In Russian, twice the most would save 2% of a new word's bits.
constexpr std::size_t kLeastGramsKept = 1024, kMostGramsKept = 40'000, kWordsPerGramKept = 2;
// An n-gram that was seen n times leaves n to this power of them to the shorter context.
constexpr double kDiscountPower = 0.3;
constexpr double kLeastGramWeight = 0.1;

struct Gram {
  std::uint32_t prefix = 0, suffix = 0;  // the n-grams without its last letter, and without its first
  char32_t letter = 0;
  std::uint32_t count = 0;
};

// The first n-gram is the empty one, and each comes after its prefix and its suffix.
class GramCounter {
 public:
  void add(std::string_view word) {
    std::u32string letters = decode_utf8(word);
    if (letters.size() > kLongestWordCounted) return;
    std::transform(letters.begin(), letters.end(), letters.begin(), as_gram_letter);
    std::vector<std::uint32_t> contexts{0, find_or_add(0, 0, Speller::kBoundary)}, next;
    for (const char32_t letter : letters + Speller::kBoundary) {
      next.assign(1, 0);
      for (const std::uint32_t context : contexts) {
        next.push_back(find_or_add(context, next.back(), letter));
        ++grams_[next.back()].count;
      }
      next.resize(std::min(next.size(), Speller::kOrder));
      contexts.swap(next);
    }
  }

  const std::vector<Gram>& grams() const { return grams_; }

 private:
  std::uint32_t find_or_add(std::uint32_t prefix, std::uint32_t suffix, char32_t letter) {
    const auto [found, is_new] =
        numbers_.try_emplace(std::uint64_t{prefix} << 32 | letter, static_cast<std::uint32_t>(grams_.size()));
    if (is_new) grams_.push_back({prefix, suffix, letter});
    return found->second;
  }

  std::vector<Gram> grams_{Gram{}};
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

std::vector<Gram> count_grams(const Vocabulary& vocabulary, const std::vector<std::string_view>& left_out) {
  constexpr std::size_t kFirstWord = kUnknownWord + 1;
  const auto n_known = static_cast<std::size_t>(vocabulary.size());
  const std::size_t n_words = n_known + left_out.size(), stride = n_words / kMostWordsCounted + 1;
  GramCounter counter;
  // From the rare end, as new words are most like those.
  for (std::size_t n_left = n_words; n_left > kFirstWord && counter.grams().size() < kMostGramsCounted;
       n_left -= std::min(stride, n_left)) {
    check_cancelled();
    const std::size_t word = n_left - 1;
    counter.add(word < n_known ? vocabulary.spelling(static_cast<Word>(word)) : left_out[word - n_known]);
  }
  if (counter.grams().size() == 1) counter.add("");  // a trie needs a letter, and this gives the boundary
  return counter.grams();
}

// Single letters all stay. No n-gram is commoner than its prefix or its suffix, so those stay with it.
std::vector<bool> choose_grams(const std::vector<Gram>& grams, std::size_t n_wanted) {
  std::vector<std::uint32_t> counts;
  counts.reserve(grams.size());
  for (const Gram& gram : grams) counts.push_back(gram.count);
  std::sort(counts.begin(), counts.end(), std::greater<>());
  const std::uint32_t too_rare = n_wanted < counts.size() ? std::max(counts[n_wanted], 1U) : 1;
  std::vector<bool> is_kept;
  is_kept.reserve(grams.size());
  for (const Gram& gram : grams) is_kept.push_back(gram.prefix == 0 || gram.count > too_rare);
  return is_kept;
}

// Each n-gram's share of its context, and the share that it leaves as a context itself.
struct GramShares {
  std::vector<double> own, escape;
};

// As in Kneser-Ney smoothing, a short n-gram counts only the occurrences that longer ones leave to it.
GramShares share_counts(const std::vector<Gram>& grams, const std::vector<bool>& is_kept) {
  std::vector<double> counts(grams.size()), totals(grams.size());
  for (std::size_t index = 1; index < grams.size(); ++index) {
    const double count = grams[index].count;
    counts[index] += count;
    if (is_kept[index]) counts[grams[index].suffix] -= count - std::pow(count, kDiscountPower);
  }
  GramShares shares{std::vector<double>(grams.size()), std::vector<double>(grams.size())};
  for (std::size_t index = 1; index < grams.size(); ++index) {
    const double passed_on = is_kept[index] ? std::pow(counts[index], kDiscountPower) : counts[index];
    shares.own[index] = is_kept[index] ? std::max(counts[index] - passed_on, kLeastGramWeight) : 0;
    shares.escape[grams[index].prefix] += passed_on;
    totals[grams[index].prefix] += shares.own[index] + passed_on;
  }
  for (std::size_t index = 0; index < grams.size(); ++index) {
    shares.own[index] /= totals[grams[index].prefix];
    shares.escape[index] = totals[index] > 0 ? shares.escape[index] / totals[index] : 1;
  }
  return shares;
}

std::uint8_t as_stored_weight(double share) {
  return static_cast<std::uint8_t>(
      std::clamp(std::rint(-Speller::kStepsPerBit * std::log2(share)), 0.0, 255.0));
}

std::string gram_spelling(const std::vector<Gram>& grams, std::size_t index) {
  std::u32string letters;
  for (; index != 0; index = grams[index].prefix) letters.insert(letters.begin(), grams[index].letter);
  std::string spelling;
  append_utf8(letters, spelling);
  return spelling;
}

}  // namespace

Speller learn_spelling(const Vocabulary& vocabulary, const std::vector<std::string_view>& left_out) {
  const std::vector<Gram> grams = count_grams(vocabulary, left_out);
  const std::size_t n_wanted = static_cast<std::size_t>(vocabulary.size()) / kWordsPerGramKept;
  const std::vector<bool> is_kept =
      choose_grams(grams, std::clamp(n_wanted, kLeastGramsKept, kMostGramsKept));
  const GramShares shares = share_counts(grams, is_kept);

  std::vector<std::pair<std::string, std::size_t>> kept;
  for (std::size_t index = 0; index < grams.size(); ++index) {
    if (is_kept[index]) kept.emplace_back(gram_spelling(grams, index), index);
  }
  std::sort(kept.begin(), kept.end());
  std::vector<std::string_view> spellings;
  spellings.reserve(kept.size());
  for (const auto& [spelling, index] : kept) spellings.emplace_back(spelling);

  // Every node ends an n-gram, so the ends are the nodes.
  std::vector<std::uint32_t> kept_at_node;
  Result<WordTrie> trie = WordTrie::build(spellings, kept_at_node);
  std::vector<std::uint8_t> weights, escapes;
  for (const std::uint32_t place : kept_at_node) {
    weights.push_back(as_stored_weight(shares.own[kept[place].second]));
    escapes.push_back(as_stored_weight(shares.escape[kept[place].second]));
  }
  return *Speller::open(std::move(*trie), Bytes::owning(std::move(weights)),
                        Bytes::owning(std::move(escapes)));
}

}  // namespace lightkern::lightrnn
