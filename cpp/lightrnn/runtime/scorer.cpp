#include "lightrnn/runtime/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "lightrnn/runtime/line_scores.hpp"
#include "lightrnn/runtime/memory/recall.hpp"
#include "lightrnn/runtime/search/word_search.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr double kLogOfTen = 2.302585092994046, kLogOfTwo = 0.6931471805599453;
// Spelling the unknown ones among fewer tokens is not worth waking a thread for.
constexpr Index kTokensInTask = 4096;
// With no start mark, the context is that some word came before, and we do not know which.
constexpr Word kWordBeforeMidSentence = kUnknownWord;

// The tokenizer drops an end mark that has no words on both sides, so it is looked for here.
bool is_lone_end_mark(std::string_view word) {
  const std::size_t start = word.find(kEndSpelling);
  if (start == std::string_view::npos) return false;
  Words before, after;
  const Tokenizer at_whitespace;
  at_whitespace.split(word.substr(0, start), before);
  at_whitespace.split(word.substr(start + kEndSpelling.size()), after);
  return before.empty() && after.empty();
}

// Looks words up, and remembers the last one of each hash. Most of a text is a few words over and over,
// and walking the trie for each would add a tenth to the time of an int8 model.
class CachedLookup {
 public:
  CachedLookup(const Vocabulary& vocabulary, const std::vector<Words>& sentences) : vocabulary_(vocabulary) {
    constexpr std::size_t kMostEntries = 8192;
    std::size_t n_words = 0;
    for (const Words& words : sentences) n_words += words.size();
    entries_.resize(std::clamp<std::size_t>(n_words, 1, kMostEntries));
  }

  // `spelling` must outlive this.
  Token token(std::string_view spelling) {
    std::optional<Entry>& entry = entries_[std::hash<std::string_view>{}(spelling) % entries_.size()];
    if (!entry || entry->spelling != spelling) entry = Entry{spelling, Token::of(vocabulary_, spelling)};
    return entry->token;
  }

 private:
  struct Entry {
    std::string_view spelling;
    Token token;
  };

  const Vocabulary& vocabulary_;
  std::vector<std::optional<Entry>> entries_;
};

}  // namespace

std::vector<double> WordScores::totals() const {
  std::vector<double> sums;
  const double* first = log10.data();
  for (const std::size_t length : lengths) {
    sums.push_back(std::accumulate(first, first + length, 0.0));
    first += length;
  }
  return sums;
}

Scorer::Scorer(const LanguageModel& model, std::optional<double> unknown_penalty, const Memory* memory)
    : model_(model),
      predictor_(*model.network),
      speller_(unknown_penalty ? nullptr : model.speller.get()),
      unknown_penalty_(unknown_penalty.value_or(kDefaultUnknownPenalty)),
      memory_(memory) {
  require(unknown_penalty_ >= 0 && std::isfinite(unknown_penalty_),
          "unknown_penalty must be a finite number of at least 0");
}

Scorer Scorer::adapting(Memory& memory) const {
  Scorer scorer = *this;
  scorer.memory_ = scorer.learner_ = &memory;
  return scorer;
}

double Scorer::log_share(const Token& token) const {
  if (token.word != kUnknownWord) return 0;
  if (speller_ == nullptr) return -kLogOfTen * unknown_penalty_;
  return token.is_new() ? speller_->log_prob(*model_.vocabulary, token.new_spelling) : 0;
}

Scorer::LogProbs Scorer::complete(const Forecast& forecast, const Token& token,
                                  double network_log_prob) const {
  const double share = log_share(token);
  if (memory_ == nullptr) return {network_log_prob + share, network_log_prob};
  const Recall recall(*memory_, forecast, model_);
  // The memory knows a new word by its letters, so only the network's part pays for them.
  const double remembered = recall.probability_of(token.key());
  const double of_token = token.is_new() ? recall.mix(network_log_prob + share, remembered)
                                         : recall.mix(network_log_prob, remembered) + share;
  const bool is_unknown = token.word == kUnknownWord;
  return {of_token, is_unknown ? recall.mix(network_log_prob, recall.probability_of_unknown()) : of_token};
}

Scorer::LogProbs Scorer::read(const Predictor& predictor, State& state, const Token& token) const {
  const Forecast forecast = predictor.forecast(std::move(state));
  auto [network_log_prob, next] = predictor.score(forecast, token);
  state = std::move(next);
  const LogProbs log_probs = complete(forecast, token, network_log_prob);
  if (learner_ != nullptr) learner_->add(token);
  return log_probs;
}

double Scorer::score(std::string_view line, Boundaries boundaries) const {
  return score_words(line, boundaries).totals().front();
}

WordScores Scorer::score_words(std::string_view line, Boundaries boundaries) const {
  std::vector<Words> sentences(1);
  model_.tokenizer.split(line, sentences.front());
  return score_words(sentences, boundaries, 1);
}

WordScores Scorer::score_words(const std::vector<Words>& sentences, Boundaries boundaries,
                               int n_threads) const {
  // The network reads whole lines. Of their tokens, the caller gets those at `places`.
  WordScores scores;
  std::vector<Token> lines;
  std::vector<std::size_t> places;
  CachedLookup lookup(*model_.vocabulary, sentences);
  const auto report_last_token = [&](std::string_view spelling) {
    scores.words.push_back(spelling);
    places.push_back(lines.size() - 1);
    if (places.size() % 65536 == 0) check_cancelled();
  };
  for (const Words& words : sentences) {
    if (!boundaries.start) lines.emplace_back(kWordBeforeMidSentence);
    for (std::size_t index = 0; index < words.size(); ++index) {
      lines.push_back(lookup.token(words[index]));
      report_last_token(words[index]);
    }
    lines.emplace_back(kEndMark);
    if (boundaries.end) report_last_token(kEndSpelling);
    scores.lengths.push_back(words.size() + (boundaries.end ? 1 : 0));
  }

  const std::vector<double> log_probs = memory_ == nullptr
                                            ? score_together(lines, n_threads)
                                            : score_one_by_one(sentences, lines, boundaries, n_threads);
  for (const std::size_t place : places) {
    scores.log10.push_back(log_probs[place] / kLogOfTen);
    scores.is_unknown.push_back(lines[place].word == kUnknownWord);
  }
  return scores;
}

std::vector<double> Scorer::score_together(const std::vector<Token>& lines, int n_threads) const {
  const auto n_tokens = static_cast<Index>(lines.size());
  std::vector<Word> words;
  words.reserve(lines.size());
  for (const Token& token : lines) words.push_back(token.word);
  std::vector<double> log_probs(lines.size());
  score_lines(*model_.network, {words.data(), n_tokens}, n_threads, log_probs.data());
  parallel_for(ceil_div(n_tokens, kTokensInTask), n_threads, [&](Index task, int) {
    check_cancelled();
    for (Index place = task * kTokensInTask; place < std::min(n_tokens, (task + 1) * kTokensInTask);
         ++place) {
      log_probs[place] += log_share(lines[place]);
    }
  });
  return log_probs;
}

// A memory needs the probability of every row at every word, which a batch does not keep.
std::vector<double> Scorer::score_one_by_one(const std::vector<Words>& sentences,
                                             const std::vector<Token>& lines, Boundaries boundaries,
                                             int n_threads) const {
  const std::size_t n_unscored = boundaries.start ? 0 : 1;
  std::vector<std::size_t> starts{0};
  for (const Words& words : sentences) starts.push_back(starts.back() + n_unscored + words.size() + 1);
  std::vector<double> log_probs(lines.size());
  parallel_for(static_cast<Index>(sentences.size()), learner_ != nullptr ? 1 : n_threads,
               [&](Index line, int) {
                 State state = state_after({}, boundaries.start);
                 for (std::size_t place = starts[line] + n_unscored; place < starts[line + 1]; ++place) {
                   log_probs[place] = read(predictor_, state, lines[place]).of_token;
                 }
               });
  return log_probs;
}

State Scorer::state_after(const Words& words, bool starts_sentence) const {
  State state = predictor_.start();
  if (!starts_sentence) {
    state = predictor_.read(std::move(state), kWordBeforeMidSentence);
    state.recent = {};
  }
  for (std::size_t index = 0; index < words.size(); ++index) {
    state = predictor_.read(std::move(state), Token::of(*model_.vocabulary, words[index]));
  }
  return state;
}

Step Scorer::advance(const Forecast& forecast, std::string_view word) const {
  // A word of the vocabulary stays whole, even one from a list of tokens that the tokenizer would split.
  const Word known = is_lone_end_mark(word) ? kEndMark : model_.vocabulary->find(word);
  Words parts;
  if (known == kEmpty) model_.tokenizer.split(word, parts);
  const std::size_t n_parts = known == kEmpty ? parts.size() : 1;
  if (n_parts == 0) return {0, forecast.state};

  Step step{0, {}};
  std::optional<Forecast> later;
  for (std::size_t index = 0; index < n_parts; ++index) {
    if (index > 0) later = predictor_.forecast(step.next);
    const Forecast& present = later ? *later : forecast;
    const Token token = known == kEmpty ? Token::of(*model_.vocabulary, parts[index]) : Token(known);
    auto [log_prob, next] = predictor_.score(present, token);
    step = {step.log10 + complete(present, token, log_prob).of_token / kLogOfTen, std::move(next)};
  }
  return step;
}

Vector<double> Scorer::word_log_probs(State state) const {
  WordSearch search(predictor_, std::move(state));
  Vector<double> log_probs = search.word_log_probs();
  if (memory_ == nullptr) return log_probs;
  const Recall recall(*memory_, search.forecast(), model_);
  const std::vector<double> of_entry = recall.probabilities();
  std::vector<double> of_word(log_probs.size());
  for (std::size_t entry = 0; entry < of_entry.size(); ++entry) {
    of_word[word_of_key(memory_->entries()[entry].key)] += of_entry[entry];
  }
  for (Word word = 0; word < log_probs.size(); ++word)
    log_probs(word) = recall.mix(log_probs(word), of_word[word]);
  return log_probs;
}

Evaluation Scorer::evaluate(const SpelledText& corpus, Context context, int n_threads) const {
  double of_words = 0, of_known = 0, of_tokens = 0;
  Index n_unknown = 0;
  const auto count = [&](const Token& token, const LogProbs& log_probs) {
    of_words += log_probs.of_word;
    // A literal <unk> has no letters to pay for, whether the model has a speller or not.
    of_tokens += log_probs.of_token - (token.is_new() ? 0 : log_share(token));
    if (token.word == kUnknownWord) {
      ++n_unknown;
    } else {
      of_known += log_probs.of_word;
    }
  };

  const Index n_tokens = corpus.text.size;
  if (memory_ == nullptr) {
    std::vector<double> losses(n_tokens);
    word_losses(*model_.network, corpus.text, context, n_threads, losses.data());
    corpus.for_each_token([&](Index place, const Token& token) {
      if (place % kTokensInTask == 0) check_cancelled();
      count(token, {log_share(token) - losses[place], -losses[place]});
    });
  } else {
    const Predictor predictor(*model_.network, /*crosses_lines=*/context != Context::lines);
    State state = predictor.start();
    corpus.for_each_token([&](Index, const Token& token) { count(token, read(predictor, state, token)); });
  }

  const auto mean_loss = [](double log_prob, Index size) { return -log_prob / static_cast<double>(size); };
  return {std::exp(mean_loss(of_words, n_tokens)), std::exp(mean_loss(of_known, n_tokens - n_unknown)),
          n_tokens, n_unknown, mean_loss(of_tokens, n_tokens) / kLogOfTwo};
}

}  // namespace lightkern::lightrnn
