#include "lightrnn/inference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/cancellation.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr double kAnything = -std::numeric_limits<double>::infinity();
// A search's batches double in size, so a short search wastes little and a long one multiplies fast.
constexpr std::size_t kFirstBatch = 6, kLargestBatch = 96;

bool is_better(const ScoredWord& first, const ScoredWord& second) {
  return first.log_prob != second.log_prob ? first.log_prob > second.log_prob : first.word < second.word;
}

void check_word(const WordTable& table, Word word) {
  require(0 <= word && word < table.n_words(), "no such word");
}

// Searching and sampling rely on an order, which a NaN breaks.
void check_numbers(const Matrix<float>& log_probs) {
  require(!std::isnan(log_probs.sum()), "the state or the weights hold numbers that are not finite");
}

}  // namespace

State Predictor::start() const {
  return {Matrix<float>::Zero(1, model_.state_size()), model_.table().start_symbol()};
}

Matrix<float> Predictor::catch_up(State state) const {
  if (state.unread != kAllRead) model_.advance(&state.unread, state.lstm);
  return std::move(state.lstm);
}

State Predictor::read(State state, Word word) const {
  check_word(model_.table(), word);
  Matrix<float> lstm = catch_up(std::move(state));
  const Symbol row = model_.table().row(word);
  model_.advance(&row, lstm);
  return finish_word(std::move(lstm), word);
}

Forecast Predictor::forecast(State state) const {
  Forecast forecast{catch_up(std::move(state)), Matrix<float>(1, model_.shape().n_rows), {}};
  model_.row_log_probs(forecast.lstm, forecast.row_log_probs);
  check_numbers(forecast.row_log_probs);
  forecast.recurrent_gates = model_.recurrent_gates(forecast.lstm);
  return forecast;
}

std::pair<double, State> Predictor::score(const Forecast& forecast, Word word) const {
  const WordTable& table = model_.table();
  check_word(table, word);
  const Symbol row = table.row(word);
  Matrix<float> lstm = enter_rows(forecast, &row, 1);
  double log_prob = forecast.row_log_probs(row);
  if (table.expects_column(row)) log_prob += columns_after(lstm, &row)(table.column(word));
  return {log_prob, finish_word(std::move(lstm), word)};
}

State Predictor::finish_word(Matrix<float> lstm, Word word) const {
  check_cancelled();
  if (word == kEndMark) return start();
  const WordTable& table = model_.table();
  return {std::move(lstm), table.expects_column(table.row(word)) ? table.last_symbol(word) : kAllRead};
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
  return columns_after(enter_rows(forecast, rows, n), rows);
}

void Predictor::search(const Forecast& forecast, const std::function<bool(Word)>& allowed,
                       const std::function<double(ScoredWord)>& visit) const {
  const WordTable& table = model_.table();
  const Index n_columns = model_.shape().n_columns;
  const auto is_wanted = [&](Word word) { return word != kEmpty && allowed(word); };
  const Matrix<float>& of_row = forecast.row_log_probs;
  std::vector<Symbol> unseen(of_row.size()), batch;
  std::iota(unseen.begin(), unseen.end(), 0);
  const auto is_less_likely = [&](Symbol first, Symbol second) { return of_row(first) < of_row(second); };
  std::make_heap(unseen.begin(), unseen.end(), is_less_likely);

  double floor = kAnything;
  for (std::size_t capacity = kFirstBatch;; capacity = std::min(2 * capacity, kLargestBatch)) {
    check_cancelled();
    batch.clear();
    while (batch.size() < capacity && !unseen.empty() && of_row(unseen.front()) >= floor) {
      const Symbol row = unseen.front();
      std::pop_heap(unseen.begin(), unseen.end(), is_less_likely);
      unseen.pop_back();
      const Word* words = table.words_in(row);
      if (!table.expects_column(row)) {
        if (is_wanted(words[0])) floor = visit({words[0], of_row(row)});
      } else if (std::any_of(words, words + n_columns, is_wanted)) {
        batch.push_back(row);
      }
    }
    if (batch.empty()) return;
    const Matrix<float> of_column =
        column_log_probs(forecast, batch.data(), static_cast<Index>(batch.size()));
    for (Index index = 0; index < of_column.rows(); ++index) {
      for (Index column = 0; column < n_columns; ++column) {
        const Word word = table.word_at(batch[index], column);
        const double log_prob = double{of_row(batch[index])} + of_column(index, column);
        if (log_prob >= floor && is_wanted(word)) floor = visit({word, log_prob});
      }
    }
  }
}

Vector<double> Predictor::word_log_probs(const Forecast& forecast) const {
  Vector<double> log_probs(model_.shape().n_words);
  search(
      forecast, [](Word) { return true; },
      [&](ScoredWord found) {
        log_probs(found.word) = found.log_prob;
        return kAnything;
      });
  return log_probs;
}

std::vector<ScoredWord> Predictor::top_words(const Forecast& forecast, Index k,
                                             const std::function<bool(Word)>& allowed) const {
  require(k > 0, "k must be at least 1");
  std::vector<ScoredWord> best;  // a heap, with the worst of them in front
  search(forecast, allowed, [&](ScoredWord found) {
    best.push_back(found);
    std::push_heap(best.begin(), best.end(), is_better);
    if (static_cast<Index>(best.size()) > k) {
      std::pop_heap(best.begin(), best.end(), is_better);
      best.pop_back();
    }
    return static_cast<Index>(best.size()) == k ? best.front().log_prob : kAnything;
  });
  std::sort_heap(best.begin(), best.end(), is_better);
  return best;
}

}  // namespace lightkern::lightrnn
