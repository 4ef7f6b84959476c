#pragma once

#include <utility>

#include "lightrnn/network/model.hpp"
#include "lightrnn/runtime/words/token.hpp"

// One sentence at a time: reading word indexes, and scoring the next. Probabilities are natural logs.
namespace lightkern::lightrnn {

constexpr Symbol kAllRead = -1;

// The LSTM between two words, with the last word's column still unread. A beam search drops most
// of the states that it makes, so that step waits until something is to follow.
struct State {
  Matrix<float> lstm;  // 1 × state size
  Symbol unread = kAllRead;
  RecentWords recent{};  // for a memory; the network does not use them
};

// A state made ready for its next word. One forecast serves any number of candidates.
struct Forecast {
  State state;                  // as it was given
  Matrix<float> lstm;           // 1 × state size, with nothing left unread
  Matrix<float> row_log_probs;  // 1 × R
  Matrix<float> recurrent_gates;
};

// It never changes, so many threads may share it. The model must outlive it.
class Predictor {
 public:
  // Unless it `crosses_lines`, an end mark leads back to the start state.
  explicit Predictor(const Model& model, bool crosses_lines = false)
      : model_(model), crosses_lines_(crosses_lines) {}

  const Model& model() const { return model_; }

  State start() const;
  State read(State state, const Token& token) const;

  Forecast forecast(State state) const;
  // The log probability of `token`'s word, and the state after it.
  std::pair<double, State> score(const Forecast& forecast, const Token& token) const;
  // The column log probabilities within each of n `rows`.
  Matrix<float> column_log_probs(const Forecast& forecast, const Symbol* rows, Index n) const;

 private:
  // The LSTM after each of n `rows`.
  Matrix<float> enter_rows(const Forecast& forecast, const Symbol* rows, Index n) const;
  Matrix<float> columns_after(const Matrix<float>& lstm, const Symbol* rows) const;
  Matrix<float> catch_up(State state) const;
  State finish_word(Matrix<float> lstm, const RecentWords& before, const Token& token) const;

  const Model& model_;
  bool crosses_lines_;
};

}  // namespace lightkern::lightrnn
