#include "lightrnn/runtime/search/suggestions.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "lightrnn/runtime/memory/recall.hpp"

namespace lightkern::lightrnn {
namespace {

// The words that match a query, by their number of typos.
using Matches = std::vector<Candidates>;

struct RankedWord {
  WordKey key;
  double score;  // the natural log of Suggestion::probability

  bool operator<(const RankedWord& other) const {
    return score != other.score ? score > other.score : key < other.key;
  }
};

// The k best of the words that it is offered.
class Shortlist {
 public:
  explicit Shortlist(Index k) : k_(static_cast<std::size_t>(k)) {}

  // What a word must score to get in.
  double floor() const { return heap_.size() < k_ ? -kInfinity : heap_.front().score; }

  void offer(RankedWord word) {
    heap_.push_back(word);
    std::push_heap(heap_.begin(), heap_.end());
    if (heap_.size() <= k_) return;
    std::pop_heap(heap_.begin(), heap_.end());
    heap_.pop_back();
  }

  std::vector<RankedWord> best_first() && {
    std::sort_heap(heap_.begin(), heap_.end());
    return std::move(heap_);
  }

 private:
  std::size_t k_;
  std::vector<RankedWord> heap_;  // the worst is in front
};

double typo_score(int n_typos) { return n_typos * std::log(kTypoChance); }

Matches matches_for(const LanguageModel& model, const TypedLetters& typed, bool skip_marks) {
  const Model& network = *model.network;
  Matches matches(typed.max_typos() + 1,
                  typed.empty() ? Candidates::all(network) : Candidates::none(network));
  if (!typed.empty())
    typed.for_each_match(*model.vocabulary, [&](Word word, int n_typos) { matches[n_typos].add(word); });
  for (Candidates& candidates : matches) {
    if (!skip_marks) break;
    candidates.remove(kEndMark);
    candidates.remove(kUnknownWord);
  }
  return matches;
}

// Mixes a memory into the scores of the words that a search offers.
class RememberedWords {
 public:
  RememberedWords(const Memory& memory, const LanguageModel& model, WordSearch& search)
      : memory_(memory),
        search_(search),
        recall_(memory, search.forecast(), model),
        probabilities_(recall_.probabilities()),
        is_scored_(probabilities_.size()) {}

  // The mixture's log probability of a word, given the network's.
  double score(WordKey key, double of_network) {
    const Memory::Number entry = memory_.find(key);
    if (entry == Memory::kNone) return recall_.mix(of_network, 0);
    is_scored_[entry] = true;
    return recall_.mix(of_network, probabilities_[entry]);
  }

  // Offers each other word of the memory that matches and could get in, the most promising first.
  void offer_the_rest(const TypedLetters& typed, const Matches& matches, Shortlist& shortlist) {
    struct Hopeful {
      double bound;  // on its score
      Memory::Number entry;
      int n_typos;

      bool operator<(const Hopeful& other) const { return bound < other.bound; }
    };
    std::vector<Hopeful> hopefuls;
    const double least = std::exp(shortlist.floor());
    for (Memory::Number entry = 0; entry < probabilities_.size(); ++entry) {
      const double bound = probabilities_[entry] + recall_.most_from_network(memory_.entries()[entry].row);
      if (bound < least || is_scored_[entry]) continue;
      const int n_typos = typos_in(entry, typed, matches);
      if (n_typos <= typed.max_typos())
        hopefuls.push_back({std::log(bound) + typo_score(n_typos), entry, n_typos});
    }

    std::make_heap(hopefuls.begin(), hopefuls.end());
    for (; !hopefuls.empty() && hopefuls.front().bound >= shortlist.floor(); hopefuls.pop_back()) {
      std::pop_heap(hopefuls.begin(), hopefuls.end());
      const Memory::Entry& entry = memory_.entries()[hopefuls.back().entry];
      const double of_network = search_.log_prob_of(word_of_key(entry.key)) + entry.log_share;
      shortlist.offer({entry.key, score(entry.key, of_network) + typo_score(hopefuls.back().n_typos)});
    }
  }

 private:
  // More than are allowed, if the word does not match.
  int typos_in(Memory::Number entry, const TypedLetters& typed, const Matches& matches) const {
    const WordKey key = memory_.entries()[entry].key;
    if (key >= kNewWordBit) return typed.typos_in(memory_.spelling(entry));
    int n_typos = 0;
    while (n_typos <= typed.max_typos() && !matches[n_typos].has(word_of_key(key))) ++n_typos;
    return n_typos;
  }

  const Memory& memory_;
  WordSearch& search_;
  Recall recall_;
  std::vector<double> probabilities_;  // the memory's part, for each of its entries
  std::vector<bool> is_scored_;
};

}  // namespace

// A memory only adds to a word's share of the network's probability. So a word that it lacks, and that is not
// among the network's own k best, stays behind all of those.
std::vector<Suggestion> best_suggestions(const LanguageModel& model, WordSearch& search, const Query& query,
                                         const Memory* memory) {
  const TypedLetters typed(model.tokenizer.normalize(query.starts_with), query.matching);
  const Matches matches = matches_for(model, typed, query.skip_marks);
  std::optional<RememberedWords> remembered;
  if (memory != nullptr) remembered.emplace(*memory, model, search);

  Shortlist shortlist(query.k);
  for (int n_typos = 0; n_typos <= typed.max_typos() && typo_score(n_typos) >= shortlist.floor(); ++n_typos) {
    for (const ScoredWord& found : search.top_words(query.k, matches[n_typos])) {
      const WordKey key = key_of_known(found.word);
      const double log_prob = remembered ? remembered->score(key, found.log_prob) : found.log_prob;
      shortlist.offer({key, log_prob + typo_score(n_typos)});
    }
  }
  if (remembered) remembered->offer_the_rest(typed, matches, shortlist);

  std::vector<Suggestion> suggestions;
  for (const auto& [key, score] : std::move(shortlist).best_first()) {
    const bool is_new = memory != nullptr && key >= kNewWordBit;
    suggestions.push_back({is_new ? std::string(memory->spelling(memory->find(key)))
                                  : model.vocabulary->spelling(word_of_key(key)),
                           std::exp(score)});
  }
  return suggestions;
}

std::vector<Suggestion> predict_next(const LanguageModel& model, const State& state, const Query& query,
                                     const Memory* memory) {
  WordSearch search(Predictor(*model.network), state);
  return best_suggestions(model, search, query, memory);
}

}  // namespace lightkern::lightrnn
