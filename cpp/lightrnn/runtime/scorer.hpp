// The scores that users see, as log10 probabilities. The network only knows word indexes; the rules for
// marks, unknown words and memories are all here, for whole sentences, single words and corpora alike.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "lightrnn/network/evaluation.hpp"
#include "lightrnn/runtime/inference.hpp"
#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/memory/memory.hpp"

namespace lightkern::lightrnn {

// KenLM's `bos` and `eos`: whether some words start a sentence, and whether they end one.
struct Boundaries {
  bool start = true, end = true;
};

// Several sentences' words, end to end. Each sentence has its end mark, if that was scored.
struct WordScores {
  Words words;
  std::vector<double> log10;
  std::vector<bool> is_unknown;
  std::vector<std::size_t> lengths;

  // The score of each sentence.
  std::vector<double> totals() const;
};

struct Step {
  double log10;
  State next;
};

struct Evaluation {
  double perplexity, perplexity_excluding_unknown;
  Index n_tokens, n_unknown;
  double bits_per_word;  // for each token, with the spelling of new words
};

// It is cheap to make and never changes. The model and the memory must outlive it.
class Scorer {
 public:
  // An unknown word scores `unknown_penalty` lower than <unk> does. Without one, it pays for its letters if
  // the model has a speller. `memory`, which must suit the model, is mixed in and only read.
  explicit Scorer(const LanguageModel& model, std::optional<double> unknown_penalty = std::nullopt,
                  const Memory* memory = nullptr);

  // A scorer that mixes in this memory, and adds each word of a sentence or a corpus to it once that word is
  // scored. It is for one thread.
  Scorer adapting(Memory& memory) const;

  double score(std::string_view line, Boundaries boundaries = {}) const;
  WordScores score_words(std::string_view line, Boundaries boundaries = {}) const;
  // Each sentence comes from the model's tokenizer. Its scores do not depend on the others.
  WordScores score_words(const std::vector<Words>& sentences, Boundaries boundaries, int n_threads) const;

  // The state once `words`, from the model's tokenizer, have been read.
  State state_after(const Words& words, bool starts_sentence = true) const;
  Forecast forecast(State state) const { return predictor_.forecast(std::move(state)); }
  // A `word` that the tokenizer splits counts as all of its parts. Over a sentence's words and then
  // "</s>", the steps sum to its score.
  Step advance(const Forecast& forecast, std::string_view word) const;

  // The natural log probability of each word of the vocabulary. That of <unk> includes a memory's new words.
  Vector<double> word_log_probs(State state) const;

  // Perplexity is as papers give it: an unknown word is <unk>, with no penalty.
  Evaluation evaluate(const SpelledText& corpus, Context context, int n_threads) const;

  // The natural log of the share of the network's P(word) that goes to `token`: below 0 only if it is
  // unknown.
  double log_share(const Token& token) const;

 private:
  // The natural log probabilities of one token, and of its word of the vocabulary.
  struct LogProbs {
    double of_token, of_word;
  };

  LogProbs complete(const Forecast& forecast, const Token& token, double network_log_prob) const;
  // Scores `token`, moves `state` past it, and learns it if the scorer adapts.
  LogProbs read(const Predictor& predictor, State& state, const Token& token) const;
  std::vector<double> score_together(const std::vector<Token>& lines, int n_threads) const;
  std::vector<double> score_one_by_one(const std::vector<Words>& sentences, const std::vector<Token>& lines,
                                       Boundaries boundaries, int n_threads) const;

  const LanguageModel& model_;
  Predictor predictor_;
  const Speller* speller_;
  double unknown_penalty_;  // if there is no speller
  const Memory* memory_;
  Memory* learner_ = nullptr;
};

}  // namespace lightkern::lightrnn
