// What a memory expects the next word to be. docs/internals/methods.md has the equations.
#pragma once

#include <vector>

#include "lightrnn/runtime/inference.hpp"
#include "lightrnn/runtime/memory/memory.hpp"

namespace lightkern::lightrnn {

// Each source's counts at one point of a text, before they are mixed. The memory must not change while
// this lives.
class Evidence {
 public:
  // A word that once followed the present phrase.
  struct Follower {
    Memory::Number entry;
    std::size_t source;  // of the longest phrase that agrees
    double count;

    // It followed the shorter phrases too.
    void add_to(BySource& counts) const {
      for (std::size_t each = kHalfLives; each <= source; ++each) counts[each] += count;
    }
  };

  Evidence(const Memory& memory, const Forecast& forecast);

  const Vector<float>& row_probs() const { return row_probs_; }
  const Cues& cues() const { return cues_; }
  // Of all words together.
  const BySource& totals() const { return totals_; }
  BySource counts_of(WordKey key) const;
  // Of <unk> and all new words together.
  BySource counts_of_unknown() const;

  // The two parts of a word's counts, for going through all words.
  BySource single_counts(Symbol row, const Memory::Counts& counts) const;
  const std::vector<Follower>& followers() const { return followers_; }

 private:
  void find_followers(const RecentWords& recent);
  void take_cues(const Forecast& forecast);

  const Memory& memory_;
  Vector<float> row_probs_;  // the network's
  Vector<float> row_fits_;   // how much better each row fits here than in general
  Memory::Counts unscale_{};
  std::vector<Follower> followers_;  // the newest first
  BySource totals_{};
  Cues cues_{};
};

// The mixture: P(word) = a share of the network's P(word) + the memory's probability of it.
class Recall {
 public:
  Recall(const Memory& memory, const Forecast& forecast, const LanguageModel& model);

  // No word is likelier than its row, which is rounded up here by more than its error in float32.
  double most_from_network(Symbol row) const { return 1.0001 * network_share_ * evidence_.row_probs()(row); }
  double probability_of(WordKey key) const { return weighted_sum(gains_, evidence_.counts_of(key)); }
  double probability_of_unknown() const { return weighted_sum(gains_, evidence_.counts_of_unknown()); }
  // One for each of the memory's entries.
  std::vector<double> probabilities() const;

  // The mixture's natural log probability, from the network's and from one of the above.
  double mix(double network_log_prob, double remembered) const;

 private:
  const Memory& memory_;
  Evidence evidence_;
  BySource gains_;
  double network_share_;
};

}  // namespace lightkern::lightrnn
