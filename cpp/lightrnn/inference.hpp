#pragma once

#include <functional>
#include <vector>

#include "lightrnn/model.hpp"

// One sentence at a time: reading words, and asking what comes next. Probabilities are natural logs.
namespace lightkern::lightrnn {

// The LSTM between two words: 1 × state size.
using State = Matrix<float>;

struct ScoredWord {
  Word word;
  double log_prob;
};

// It never changes, so many threads may share it. The model must outlive it.
class Predictor {
 public:
  explicit Predictor(const Model& model);

  const Model& model() const { return model_; }
  const State& start() const { return start_; }

  // Both move `state` past `word`. After the end mark, that is the start state.
  void read(State& state, Word word) const;
  double score(State& state, Word word) const;

  // One value for each word.
  Vector<double> word_log_probs(const State& state) const;

  // Exactly the k likeliest words for which `allowed` is true, best first. Ties go to the lower index.
  std::vector<ScoredWord> top_words(const State& state, Index k,
                                    const std::function<bool(Word)>& allowed) const;

  // Calls `visit` for the allowed words of each row, likeliest rows first. `visit` returns the least
  // log probability still of interest; as no word is likelier than its row, rows below it are skipped.
  void search(const State& state, const std::function<bool(Word)>& allowed,
              const std::function<double(ScoredWord)>& visit) const;

  Matrix<float> row_log_probs(const State& state) const;
  // Each state reads its row, and the result holds that row's column log probabilities.
  Matrix<float> enter_rows(Matrix<float>& states, const Symbol* rows) const;

 private:
  void finish_word(State& state, Word word) const;

  const Model& model_;
  State start_;
};

}  // namespace lightkern::lightrnn
