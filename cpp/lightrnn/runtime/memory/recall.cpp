#include "lightrnn/runtime/memory/recall.hpp"

#include <algorithm>
#include <cmath>

namespace lightkern::lightrnn {
namespace {

// Only this many of the last word's occurrences are looked at, which bounds the time of a word.
constexpr std::size_t kMostFollowers = 400;
// A phrase counts half when it is this many words old, and then fades only as 1 / age: a greeting from last
// month is still worth more than nothing.
constexpr double kPhraseHalfAge = 100;
// The source of a follower, by how many words before it agree with the present ones.
constexpr std::size_t kSourceByAgreement[RecentWords::kLength] = {kHalfLives, kHalfLives + 1, kHalfLives + 2,
                                                                  kHalfLives + 2, kHalfLives + 3};
// The network has never seen a person's own words, so it may lower a row's counts only so far.
constexpr float kLeastSquaredFit = 0.01F;
// A row far less likely than this is as good as impossible, and its probability would be a denormal number.
constexpr float kLeastRowLogProb = -40;

// Fewer unknown words than this say little about how well a text suits the network.
constexpr double kUsualUnknownShare = 0.05;

// The floor stands for "next to none", so that a cue is always finite.
float log_cue(double value, double floor = 1e-3) { return static_cast<float>(std::log(value + floor)); }

// Memory::suits is too slow to ask at each word, and this much keeps every index in range.
const Memory& of_same_sizes(const Memory* memory, const LanguageModel& model) {
  const Shape &own = memory->model().network->shape(), &other = model.network->shape();
  require(own.n_words == other.n_words && own.n_rows == other.n_rows, "the memory belongs to another model");
  return *memory;
}

}  // namespace

Evidence::Evidence(const Memory& memory, const Forecast& forecast) : memory_(memory) {
  // A remembered word counts for more where its row fits. The square root did best on validation text.
  row_probs_ = forecast.row_log_probs.row(0).transpose().array().max(kLeastRowLogProb).exp();
  row_fits_ = (row_probs_.array() / memory.row_priors().array() + kLeastSquaredFit).sqrt();

  Memory::Counts sums{};
  const std::vector<Memory::Counts>& row_counts = memory.row_counts();
  for (Index row = 0; row < row_fits_.size(); ++row) {
    for (std::size_t index = 0; index < kHalfLives; ++index)
      sums[index] += row_fits_(row) * row_counts[row][index];
  }
  for (std::size_t index = 0; index < kHalfLives; ++index) {
    unscale_[index] = 1 / memory.scale()[index];
    totals_[index] = sums[index] * unscale_[index];
  }
  find_followers(forecast.state.recent);
  take_cues(forecast);
}

void Evidence::find_followers(const RecentWords& recent) {
  std::array<Memory::Number, RecentWords::kLength> phrase{};
  std::transform(recent.keys.begin(), recent.keys.end(), phrase.begin(),
                 [&](WordKey key) { return memory_.find(key); });
  if (phrase.front() == Memory::kNone) return;

  const std::vector<Memory::Number>& history = memory_.history();
  // The history starts a sentence, as if an end mark came before it.
  const Memory::Number end_mark = memory_.find(key_of_known(kEndMark));
  const auto agrees = [&](std::size_t place, std::size_t back) {
    return back <= place && phrase[back] == (back == place ? end_mark : history[place - back - 1]);
  };
  for (Memory::Number place = memory_.entries()[phrase.front()].last_follower;
       place != Memory::kNone && followers_.size() < kMostFollowers;
       place = memory_.earlier_follower(place)) {
    std::size_t n_agreeing = 1;
    while (n_agreeing < phrase.size() && agrees(place, n_agreeing)) ++n_agreeing;
    const auto age = static_cast<double>(history.size() - place);
    followers_.push_back(
        {history[place], kSourceByAgreement[n_agreeing - 1], kPhraseHalfAge / (kPhraseHalfAge + age)});
    followers_.back().add_to(totals_);
  }
}

void Evidence::take_cues(const Forecast& forecast) {
  const auto by_source = [](const Follower& first, const Follower& second) {
    return first.source < second.source;
  };
  const auto favourite = std::max_element(followers_.begin(), followers_.end(), by_source);
  double all = 0, of_favourite = 0, fitting = 0;
  for (const Follower& follower : followers_) {
    all += follower.count;
    if (follower.entry == favourite->entry) of_favourite += follower.count;
    fitting += follower.count * row_fits_(memory_.entries()[follower.entry].row);
  }
  const bool has_followers = !followers_.empty();
  const double favourite_fit = has_followers ? row_fits_(memory_.entries()[favourite->entry].row) : 1;
  const Word last_word = word_of_key(forecast.state.recent.keys.front());
  const Symbol unknown_row = memory_.model().network->table().row(kUnknownWord);
  const double unknown_share = memory_.unknown_counts()[1] * unscale_[1];

  const float others[] = {
      log_cue(zipf_weight(last_word), 0),                // how common the last word is
      last_word == kUnknownWord ? 1.0F : 0.0F,           //
      last_word == kEndMark ? 1.0F : 0.0F,               //
      log_cue(row_probs_.squaredNorm()),                 // how sure the network is
      log_cue(row_probs_(unknown_row)),                  // whether it expects an unknown word
      has_followers ? float(of_favourite / all) : 0.0F,  // how far the followers agree with the best placed
      has_followers ? log_cue(fitting / all) : 0.0F,     // how well they fit here
      log_cue(favourite_fit),                            // how well that one does
      log_cue(unknown_share, kUsualUnknownShare),        // how foreign the recent text is to the network
  };
  static_assert(1 + kSources + std::size(others) == kCues);
  cues_.front() = 1;
  auto* const after_totals =
      std::transform(totals_.begin(), totals_.end(), &cues_[1], [](double total) { return log_cue(total); });
  std::copy(std::begin(others), std::end(others), after_totals);
}

BySource Evidence::single_counts(Symbol row, const Memory::Counts& counts) const {
  BySource result{};
  for (std::size_t index = 0; index < kHalfLives; ++index) {
    result[index] = row_fits_(row) * counts[index] * unscale_[index];
  }
  return result;
}

BySource Evidence::counts_of(WordKey key) const {
  const Memory::Number number = memory_.find(key);
  if (number == Memory::kNone) return {};
  const Memory::Entry& entry = memory_.entries()[number];
  BySource counts = single_counts(entry.row, entry.counts);
  for (const Follower& follower : followers_) {
    if (follower.entry == number) follower.add_to(counts);
  }
  return counts;
}

BySource Evidence::counts_of_unknown() const {
  BySource counts =
      single_counts(memory_.model().network->table().row(kUnknownWord), memory_.unknown_counts());
  for (const Follower& follower : followers_) {
    if (word_of_key(memory_.entries()[follower.entry].key) == kUnknownWord) follower.add_to(counts);
  }
  return counts;
}

Recall::Recall(const Memory& memory, const Forecast& forecast, const LanguageModel& model)
    : memory_(of_same_sizes(&memory, model)),
      evidence_(memory, forecast),
      gains_((model.mixing ? *model.mixing : Mixing::built_in()).gains(evidence_.cues())),
      network_share_(1 / (1 + weighted_sum(gains_, evidence_.totals()))) {
  for (double& gain : gains_) gain *= network_share_;
}

std::vector<double> Recall::probabilities() const {
  std::vector<double> result;
  result.reserve(memory_.entries().size());
  for (const Memory::Entry& entry : memory_.entries()) {
    result.push_back(weighted_sum(gains_, evidence_.single_counts(entry.row, entry.counts)));
  }
  for (const Evidence::Follower& follower : evidence_.followers()) {
    BySource counts{};
    follower.add_to(counts);
    result[follower.entry] += weighted_sum(gains_, counts);
  }
  return result;
}

double Recall::mix(double network_log_prob, double remembered) const {
  // A long new word is too unlikely for a double, so it stays a log unless something is added to it.
  if (remembered == 0) return network_log_prob + std::log(network_share_);
  return std::log(network_share_ * std::exp(network_log_prob) + remembered);
}

}  // namespace lightkern::lightrnn
