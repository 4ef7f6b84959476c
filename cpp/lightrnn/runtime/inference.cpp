#include "lightrnn/runtime/inference.hpp"

#include <algorithm>
#include <cmath>

#include "common/cancellation.hpp"

namespace lightkern::lightrnn {
namespace {

// Rows that enter the LSTM at once. More would multiply no faster, and their gates take memory.
constexpr Index kRowsAtOnce = 24;

void check_word(const WordTable& table, Word word) {
  require(0 <= word && word < table.n_words(), "no such word");
}

// Searching and sampling rely on an order, which a NaN breaks.
void check_numbers(const Matrix<float>& log_probs) {
  require(!std::isnan(log_probs.sum()), "the state or the weights hold numbers that are not finite");
}

}  // namespace

State Predictor::start() const {
  return {Matrix<float>::Zero(1, model_.state_size()), model_.table().start_symbol(),
          RecentWords::at_start()};
}

Matrix<float> Predictor::catch_up(State state) const {
  if (state.unread != kAllRead) model_.advance(&state.unread, state.lstm);
  return std::move(state.lstm);
}

State Predictor::read(State state, const Token& token) const {
  check_word(model_.table(), token.word);
  const RecentWords before = state.recent;
  Matrix<float> lstm = catch_up(std::move(state));
  const Symbol row = model_.table().row(token.word);
  model_.advance(&row, lstm);
  return finish_word(std::move(lstm), before, token);
}

Forecast Predictor::forecast(State state) const {
  Matrix<float> lstm = catch_up(state);
  Forecast forecast{std::move(state), std::move(lstm), Matrix<float>(1, model_.shape().n_rows), {}};
  model_.row_log_probs(forecast.lstm, forecast.row_log_probs);
  check_numbers(forecast.row_log_probs);
  forecast.recurrent_gates = model_.recurrent_gates(forecast.lstm);
  return forecast;
}

std::pair<double, State> Predictor::score(const Forecast& forecast, const Token& token) const {
  const Word word = token.word;
  const WordTable& table = model_.table();
  check_word(table, word);
  const Symbol row = table.row(word);
  Matrix<float> lstm = enter_rows(forecast, &row, 1);
  double log_prob = forecast.row_log_probs(row);
  if (table.expects_column(row)) log_prob += columns_after(lstm, &row)(table.column(word));
  return {log_prob, finish_word(std::move(lstm), forecast.state.recent, token)};
}

State Predictor::finish_word(Matrix<float> lstm, const RecentWords& before, const Token& token) const {
  check_cancelled();
  if (token.word == kEndMark && !crosses_lines_) return start();
  const WordTable& table = model_.table();
  const Symbol unread =
      table.expects_column(table.row(token.word)) ? table.last_symbol(token.word) : kAllRead;
  return {std::move(lstm), unread, before.then(token.key())};
}

Matrix<float> Predictor::enter_rows(const Forecast& forecast, const Symbol* rows, Index n) const {
  Matrix<float> lstm(n, forecast.lstm.cols());
  lstm.rowwise() = forecast.lstm.row(0);
  model_.advance(rows, lstm, &forecast.recurrent_gates);
  return lstm;
}

Matrix<float> Predictor::columns_after(const Matrix<float>& lstm, const Symbol* rows) const {
  Matrix<float> log_probs(lstm.rows(), model_.shape().n_columns);
  model_.column_log_probs(lstm, rows, log_probs);
  check_numbers(log_probs);
  return log_probs;
}

Matrix<float> Predictor::column_log_probs(const Forecast& forecast, const Symbol* rows, Index n) const {
  Matrix<float> log_probs(n, model_.shape().n_columns);
  for (Index first = 0; first < n; first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, n - first);
    log_probs.middleRows(first, count) =
        columns_after(enter_rows(forecast, rows + first, count), rows + first);
  }
  return log_probs;
}

}  // namespace lightkern::lightrnn
