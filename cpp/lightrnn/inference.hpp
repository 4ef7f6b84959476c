#pragma once

#include <functional>
#include <vector>

#include "lightrnn/model.hpp"

// One sentence at a time: reading words, and asking what comes next. Probabilities are natural logs.
namespace lightkern::lightrnn {

constexpr Symbol kAllRead = -1;

// The LSTM between two words, with the last word's column still unread. A beam search drops most
// of the states that it makes, so that step waits until something is to follow.
struct State {
  Matrix<float> lstm;  // 1 × state size
  Symbol unread = kAllRead;
};

// A state made ready for its next word. One forecast serves any number of candidates.
struct Forecast {
  Matrix<float> lstm;           // 1 × state size
  Matrix<float> row_log_probs;  // 1 × R
  Matrix<float> recurrent_gates;
};

struct ScoredWord {
  Word word;
  double log_prob;
};

// It never changes, so many threads may share it. The model must outlive it.
class Predictor {
 public:
  explicit Predictor(const Model& model) : model_(model) {}

  const Model& model() const { return model_; }

  // Before a sentence, and again after each end mark.
  State start() const;
  State read(State state, Word word) const;

  Forecast forecast(State state) const;
  // The log probability of `word`, and the state after it.
  std::pair<double, State> score(const Forecast& forecast, Word word) const;
  // One value for each word.
  Vector<double> word_log_probs(const Forecast& forecast) const;
  // Exactly the k likeliest allowed words, best first. Ties go to the lower index.
  std::vector<ScoredWord> top_words(const Forecast& forecast, Index k,
                                    const std::function<bool(Word)>& allowed) const;

  // Calls `visit` for the allowed words of each row, likeliest rows first. `visit` returns the least
  // log probability still of interest; as no word is likelier than its row, rows below it are skipped.
  void search(const Forecast& forecast, const std::function<bool(Word)>& allowed,
              const std::function<double(ScoredWord)>& visit) const;

  // The column log probabilities within each of n `rows`.
  Matrix<float> column_log_probs(const Forecast& forecast, const Symbol* rows, Index n) const;

 private:
  // The LSTM after each of n `rows`.
  Matrix<float> enter_rows(const Forecast& forecast, const Symbol* rows, Index n) const;
  Matrix<float> columns_after(const Matrix<float>& lstm, const Symbol* rows) const;
  Matrix<float> catch_up(State state) const;
  State finish_word(Matrix<float> lstm, Word word) const;

  const Model& model_;
};

}  // namespace lightkern::lightrnn
