// Finding likely words without scoring them all. Probabilities are natural logs.
#pragma once

#include <functional>
#include <vector>

#include "lightrnn/runtime/inference.hpp"

namespace lightkern::lightrnn {

struct ScoredWord {
  Word word;
  double log_prob;
};

// The words that a search may return. It counts them by row, so a row without any costs a search nothing.
class Candidates {
 public:
  static Candidates none(const Model& model) { return {model, false}; }
  static Candidates all(const Model& model);

  void add(Word word) { set(word, true); }
  void remove(Word word) { set(word, false); }
  // `word` may be kEmpty, which is never one.
  bool has(Word word) const { return word != kEmpty && is_candidate_[word]; }
  bool has_any_in(Symbol row) const { return n_in_row_[row] > 0; }

 private:
  Candidates(const Model& model, bool is_candidate);
  void set(Word word, bool is_candidate);

  const WordTable* table_;
  std::vector<bool> is_candidate_;
  std::vector<Index> n_in_row_;
};

// Searches among the words that may follow one state. It keeps each row that it scores, so later searches
// are quicker. The model must outlive it.
class WordSearch {
 public:
  WordSearch(const Predictor& predictor, State state);

  const Forecast& forecast() const { return forecast_; }

  // Calls `found` for the candidates of each row, likeliest rows first. It returns the least log probability
  // still of interest; as no word is likelier than its row, rows below that are skipped.
  void visit(const Candidates& candidates, const std::function<double(ScoredWord)>& found);
  // Exactly the k likeliest candidates, best first. Ties go to the lower index.
  std::vector<ScoredWord> top_words(Index k, const Candidates& candidates);
  double log_prob_of(Word word);
  // One value for each word.
  Vector<double> word_log_probs();

 private:
  void score_columns(const std::vector<Symbol>& rows);
  Vector<float>& columns_of(Symbol row);

  Predictor predictor_;
  Forecast forecast_;
  std::vector<Vector<float>> column_log_probs_;  // for each row that has columns; empty until it is scored
};

}  // namespace lightkern::lightrnn
