#include "lightrnn/training/mixing_fit.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/memory/recall.hpp"

namespace lightkern::lightrnn {
namespace {

using MixingSample = MixingFit::Sample;

// A long text shows how to use a full memory. A second one is cleared after each of these numbers of words in
// turn, as a short document or a new user has a nearly empty one.
constexpr std::size_t kYoungMemoryWords[] = {30, 100, 30, 300, 100, 1000, 30, 100, 300, 3000};
// Keeps the log finite for a word that is too long to spell.
constexpr double kLeastProbability = 1e-300;

// Adam, with a rate that falls to zero. A weight's unit is one standard deviation of its cue.
constexpr int kMixingSteps = 1000, kMixingBatch = 512;
constexpr double kMixingRate = 0.03, kMeanDecay = 0.9, kSquareDecay = 0.99;
// The prior's precision: before any text, a weight is within about a tenth of a unit of its start.
constexpr double kMixingPrior = 100;
// A cue that barely varies in this text gives no reason to weigh it heavily in another.
constexpr double kLeastCueDeviation = 0.3;

// A change of the weights, for cues that are centred and scaled. The first cue is the constant 1.
using MixingChange = std::array<std::array<double, kCues>, kSources>;

class StandardCues {
 public:
  explicit StandardCues(const std::vector<MixingSample>& samples) {
    const auto n_samples = static_cast<double>(samples.size());
    deviations_.front() = 1;
    for (std::size_t cue = 1; cue < kCues; ++cue) {
      double squares = 0;
      for (const MixingSample& sample : samples) means_[cue] += sample.cues[cue] / n_samples;
      for (const MixingSample& sample : samples) squares += std::pow(sample.cues[cue] - means_[cue], 2);
      deviations_[cue] = std::max(std::sqrt(squares / n_samples), kLeastCueDeviation);
    }
  }

  double of(const Cues& cues, std::size_t cue) const { return (cues[cue] - means_[cue]) / deviations_[cue]; }

  Mixing changed(Mixing mixing, const MixingChange& change) const {
    for (std::size_t source = 0; source < kSources; ++source) {
      for (std::size_t cue = 0; cue < kCues; ++cue) {
        const double step = change[source][cue] / deviations_[cue];
        mixing.weights[source][cue] += static_cast<float>(step);
        mixing.weights[source].front() -= static_cast<float>(step * means_[cue]);
      }
    }
    return mixing;
  }

 private:
  std::array<double, kCues> means_{}, deviations_{};
};

// P(word) = (the network's P(word) + gains · counts) / (1 + gains · totals).
double mixture_loss(const Mixing& mixing, const std::vector<MixingSample>& samples) {
  double loss = 0;
  for (const MixingSample& sample : samples) {
    const BySource gains = mixing.gains(sample.cues);
    loss += std::log1p(weighted_sum(gains, sample.totals)) -
            std::log(sample.network_probability + weighted_sum(gains, sample.counts));
  }
  return loss;
}

// By a source's log gain, the loss's slope is its share of all probability less its share of the word's.
void add_mixture_gradient(const Mixing& mixing, const MixingSample& sample, const StandardCues& standard,
                          MixingChange& gradient) {
  const BySource gains = mixing.gains(sample.cues);
  const double of_all = 1 + weighted_sum(gains, sample.totals);
  const double of_word = sample.network_probability + weighted_sum(gains, sample.counts);
  std::array<double, kCues> cues{};
  for (std::size_t cue = 0; cue < kCues; ++cue) cues[cue] = standard.of(sample.cues, cue);
  for (std::size_t source = 0; source < kSources; ++source) {
    const double slope = gains[source] * (sample.totals[source] / of_all - sample.counts[source] / of_word);
    for (std::size_t cue = 0; cue < kCues; ++cue) gradient[source][cue] += slope * cues[cue];
  }
}

}  // namespace

void MixingFit::read(const LanguageModel& model, const SpelledText& text) {
  const Predictor predictor(*model.network, /*crosses_lines=*/true);
  State state = predictor.start();
  Memory old_memory(model), young_memory(model);
  std::size_t n_cleared = 0;
  text.for_each_token([&](Index, const Token& token) {
    const Forecast forecast = predictor.forecast(std::move(state));
    auto [log_prob, next] = predictor.score(forecast, token);
    state = std::move(next);
    if (token.is_new()) log_prob += model.log_share_of_new_word(token.new_spelling);
    for (Memory* memory : {&old_memory, &young_memory}) {
      const Evidence evidence(*memory, forecast);
      samples_.push_back({evidence.cues(), evidence.totals(), evidence.counts_of(token.key()),
                          std::max(std::exp(log_prob), kLeastProbability)});
      memory->add(token);
    }
    if (young_memory.size() == kYoungMemoryWords[n_cleared % std::size(kYoungMemoryWords)]) {
      young_memory.clear();
      ++n_cleared;
    }
  });
}

Mixing MixingFit::solve(const Mixing& start) const {
  if (samples_.empty()) return start;
  const StandardCues standard(samples_);
  const double prior = kMixingPrior / static_cast<double>(samples_.size());
  std::mt19937_64 random(0);
  MixingChange change{}, means{}, squares{};
  for (int step = 1; step <= kMixingSteps; ++step) {
    check_cancelled();
    const Mixing mixing = standard.changed(start, change);
    MixingChange gradient{};
    for (int draw = 0; draw < kMixingBatch; ++draw) {
      add_mixture_gradient(mixing, samples_[static_cast<std::size_t>(random() % samples_.size())], standard,
                           gradient);
    }
    const double bias_correction =
        std::sqrt(1 - std::pow(kSquareDecay, step)) / (1 - std::pow(kMeanDecay, step));
    const double rate = kMixingRate * bias_correction * (kMixingSteps - step) / kMixingSteps;
    for (std::size_t source = 0; source < kSources; ++source) {
      for (std::size_t cue = 0; cue < kCues; ++cue) {
        const double slope = gradient[source][cue] / kMixingBatch + prior * change[source][cue];
        double &mean = means[source][cue], &square = squares[source][cue];
        mean += (1 - kMeanDecay) * (slope - mean);
        square += (1 - kSquareDecay) * (slope * slope - square);
        if (square > 0) change[source][cue] -= rate * mean / std::sqrt(square);
      }
    }
  }
  const Mixing fitted = standard.changed(start, change);
  return mixture_loss(fitted, samples_) < mixture_loss(start, samples_) ? fitted : start;
}

}  // namespace lightkern::lightrnn
