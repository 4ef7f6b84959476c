#pragma once

#include <functional>
#include <vector>

#include "lightrnn/model.hpp"

// One sentence at a time: reading words, and asking what comes next. Probabilities are natural logs.
namespace lightkern::lightrnn {

// The LSTM between two words, with the last word's last symbol still unread. A beam search drops
// most of the states that it makes, so that step waits until something is to follow.
struct State {
  Matrix<float> lstm;  // 1 × state size
  Symbol unread = 0;
};

// A state made ready for its next word. One forecast serves any number of candidates.
struct Forecast {
  Matrix<float> lstm;           // 1 × state size
  Matrix<float> row_log_probs;  // 1 × R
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

  // Each row of `lstm` reads one of `rows`, and the result holds that row's column log probabilities.
  Matrix<float> enter_rows(Matrix<float>& lstm, const Symbol* rows) const;

 private:
  State finish_word(Matrix<float> lstm, Word word) const;

  const Model& model_;
};

// The symbol that ends a word's spelling: its column, or the row of a dedicated word.
inline Symbol last_symbol(const WordTable& table, Word word) {
  return table.expects_column(table.row(word)) ? table.column_symbol(table.column(word)) : table.row(word);
}

}  // namespace lightkern::lightrnn
