#include "lightrnn/inference.hpp"

#include <algorithm>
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

}  // namespace

Predictor::Predictor(const Model& model) : model_(model), start_(State::Zero(1, model.state_size())) {
  const Symbol symbol = model.table().start_symbol();
  model.advance(&symbol, start_);
}

void Predictor::read(State& state, Word word) const {
  check_word(model_.table(), word);
  const Symbol row = model_.table().row(word);
  if (model_.table().expects_column(row)) model_.advance(&row, state);
  finish_word(state, word);
}

double Predictor::score(State& state, Word word) const {
  const WordTable& table = model_.table();
  check_word(table, word);
  const Symbol row = table.row(word);
  double log_prob = row_log_probs(state)(row);
  if (table.expects_column(row)) log_prob += enter_rows(state, &row)(table.column(word));
  finish_word(state, word);
  return log_prob;
}

// Reads the word's last symbol.
void Predictor::finish_word(State& state, Word word) const {
  check_cancelled();
  if (word == kEndMark) {
    state = start_;
    return;
  }
  const WordTable& table = model_.table();
  const Symbol row = table.row(word);
  const Symbol last = table.expects_column(row) ? table.column_symbol(table.column(word)) : row;
  model_.advance(&last, state);
}

Matrix<float> Predictor::row_log_probs(const State& state) const {
  Matrix<float> log_probs(1, model_.shape().n_rows);
  model_.row_log_probs(state, log_probs);
  require(log_probs.allFinite(), "the model's weights are so large that its scores overflow");
  return log_probs;
}

Matrix<float> Predictor::enter_rows(Matrix<float>& states, const Symbol* rows) const {
  Matrix<float> log_probs(states.rows(), model_.shape().n_columns);
  model_.advance(rows, states);
  model_.column_log_probs(states, rows, log_probs);
  require(log_probs.allFinite(), "the model's weights are so large that its scores overflow");
  return log_probs;
}

void Predictor::search(const State& state, const std::function<bool(Word)>& allowed,
                       const std::function<double(ScoredWord)>& visit) const {
  const WordTable& table = model_.table();
  const Index n_columns = model_.shape().n_columns;
  const auto is_wanted = [&](Word word) { return word != kEmpty && allowed(word); };
  const Matrix<float> of_row = row_log_probs(state);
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
    Matrix<float> states = state.replicate(static_cast<Index>(batch.size()), 1);
    const Matrix<float> of_column = enter_rows(states, batch.data());
    for (Index index = 0; index < states.rows(); ++index) {
      for (Index column = 0; column < n_columns; ++column) {
        const Word word = table.word_at(batch[index], column);
        const double log_prob = double{of_row(batch[index])} + of_column(index, column);
        if (log_prob >= floor && is_wanted(word)) floor = visit({word, log_prob});
      }
    }
  }
}

Vector<double> Predictor::word_log_probs(const State& state) const {
  Vector<double> log_probs(model_.shape().n_words);
  search(
      state, [](Word) { return true; },
      [&](ScoredWord found) {
        log_probs(found.word) = found.log_prob;
        return kAnything;
      });
  return log_probs;
}

std::vector<ScoredWord> Predictor::top_words(const State& state, Index k,
                                             const std::function<bool(Word)>& allowed) const {
  require(k > 0, "k must be at least 1");
  std::vector<ScoredWord> best;  // a heap, with the worst of them in front
  search(state, allowed, [&](ScoredWord found) {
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
