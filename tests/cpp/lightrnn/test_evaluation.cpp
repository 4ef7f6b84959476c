#include <doctest/doctest.h>

#include <cmath>
#include <map>

#include "lightrnn/evaluation.hpp"
#include "lightrnn/fixtures.hpp"
#include "lightrnn/neighbours.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

Matrix<float> start_state(const Model& model) {
  Matrix<float> state = Matrix<float>::Zero(1, model.state_size());
  const Symbol symbol = model.table().start_symbol();
  model.advance(&symbol, state);
  return state;
}

// Reads one word, a symbol at a time, and returns its log probability.
double read(const Model& model, Matrix<float>& state, Word word) {
  Matrix<float> rows(1, model.shape().n_rows), columns(1, model.shape().n_columns);
  const Symbol row = model.table().row(word),
               column = model.table().column_symbol(model.table().column(word));
  model.row_log_probs(state, rows);
  model.advance(&row, state);
  if (!model.table().expects_column(row)) return rows(0, row);
  model.column_log_probs(state, &row, columns);
  model.advance(&column, state);
  return rows(0, row) + columns(0, model.table().column(word));
}

}  // namespace

TEST_CASE("next-word probabilities sum to one, with empty cells and rows") {
  for (const bool with_additions : {false, true}) {
    const Shape shape = small_shape(with_additions);
    const Model model(shape, random_weights<float>(shape), small_cells(shape));
    double total = 0;
    for (Word word = 0; word < shape.n_words; ++word) {
      Matrix<float> state = start_state(model);
      total += std::exp(read(model, state, word));
    }
    CHECK(std::abs(total - 1) < 1e-5);
  }
}

TEST_CASE("batched losses equal those of reading one word at a time") {
  const std::vector<Word> words = random_words(7000);
  for (const bool with_additions : {false, true}) {
    const Shape shape = small_shape(with_additions);
    const Model model(shape, random_weights<float>(shape), small_cells(shape));
    for (const Context context : {Context::running, Context::lines, Context::pieces}) {
      std::vector<double> losses(words.size());
      word_losses(model, text_of(words), context, 2, losses.data());
      Matrix<float> state = start_state(model);
      Index n_wrong = 0;
      for (std::size_t token = 0; token < words.size(); ++token) {
        n_wrong += !(std::abs(losses[token] + read(model, state, words[token])) < 1e-4);
        if (context == Context::lines && words[token] == kEndMark) state = start_state(model);
      }
      CHECK(n_wrong == 0);
    }
  }
}

TEST_CASE("feature sums add up the state before each word's row and before its column") {
  const Shape shape = small_shape(false);
  const Model model(shape, random_weights<float>(shape), small_cells(shape));
  const std::vector<Word> words = random_words(300);
  Matrix<float> sums = Matrix<float>::Zero(11, 10), expected = sums, sample(300, 10);
  CHECK(sum_features(model, text_of(words), 2, {sums, sample}) == 300);
  Matrix<float> state = start_state(model);
  for (const Word word : words) {
    Matrix<float> after_row = state;
    const Symbol row = model.table().row(word);
    model.advance(&row, after_row);
    expected.row(word).head(5) += state.row(0).segment(10, 5);
    expected.row(word).tail(5) += after_row.row(0).segment(10, 5);
    read(model, state, word);
  }
  CHECK((sums - expected).norm() < 1e-3);
  CHECK((sample.colwise().sum() - expected.colwise().sum()).norm() < 1e-3);
}

TEST_CASE("shuffled segments start at line starts and cover each word once a pass") {
  const std::vector<Word> words = random_words(5000);
  ShuffledSegments segments(text_of(words), 150, 3);
  std::int64_t n_dealt = 0;
  std::vector<int> visits(words.size());
  for (Index n_read = 0; n_read < Index{2} * 5000;) {
    const Segment segment = segments.next(n_dealt);
    CHECK((segment.begin == 0 || words[segment.begin - 1] == kEndMark));
    for (auto token = segment.begin; token < segment.end; ++token, ++n_read) ++visits[token];
  }
  CHECK(visits == std::vector<int>(words.size(), 2));
}

TEST_CASE("neighbour counts equal a plain map's") {
  std::mt19937 generator(4);
  std::vector<Word> words(20000);
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> expected, counted;
  Word previous = kEndMark;
  for (Word& word : words) {
    word = static_cast<Word>(generator() % 70);
    ++expected[{previous, word}];
    previous = word;
  }
  for (const PairCount& pair : count_neighbours(text_of(words)))
    counted[{pair.first, pair.second}] = pair.count;
  CHECK(counted == expected);
}

TEST_CASE("a table that repeats or lacks a word is refused") {
  const Shape shape = small_shape(false);
  for (const Word wrong : {Word{7}, kEmpty, Word{11}, Word{-2}}) {
    Matrix<Word> cells = small_cells(shape);
    cells(0, 0) = wrong;
    CHECK_THROWS_AS(WordTable(shape, cells), std::invalid_argument);
  }
}
