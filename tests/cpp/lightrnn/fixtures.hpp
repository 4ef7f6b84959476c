#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "lightrnn/network/model.hpp"

namespace lightkern::lightrnn::testing {

// Eleven words in a table with empty cells and, where words are dedicated, an empty row.
inline Shape small_shape(bool with_additions) {
  return with_additions ? Shape{11, 6, 4, 2, 3, 9, 2, true, true} : Shape{11, 4, 4, 0, 5, 5, 2, false, false};
}

inline Matrix<Word> small_cells(const Shape& shape) {
  Matrix<Word> cells(shape.n_rows, shape.n_columns);
  if (shape.n_dedicated > 0) {
    cells << 0, -1, -1, -1, 5, -1, -1, -1, 1, 2, -1, 3, -1, -1, -1, -1, 4, 6, 7, 8, -1, 9, 10, -1;
  } else {
    cells << 3, -1, 0, 7, 1, 2, -1, -1, 10, 9, 8, 4, -1, 5, -1, 6;
  }
  return cells;
}

template <class T>
std::vector<T> random_weights(const Shape& shape) {
  std::mt19937 generator(1);
  std::uniform_real_distribution<T> uniform(-0.8, 0.8);
  std::vector<T> weights(Layout(shape).size);
  std::generate(weights.begin(), weights.end(), [&] { return uniform(generator); });
  return weights;
}

// Both small shapes, in both precisions.
inline std::vector<Model> small_models() {
  std::vector<Model> models;
  for (const Shape& shape : {small_shape(false), small_shape(true)}) {
    for (const Precision precision : {Precision::float32, Precision::int8}) {
      models.emplace_back(shape, random_weights<float>(shape), small_cells(shape), precision);
    }
  }
  return models;
}

inline std::vector<Word> random_words(Index count) {
  std::mt19937 generator(2);
  std::vector<Word> words(count);
  std::generate(words.begin(), words.end(), [&] { return static_cast<Word>(generator() % 11); });
  words.back() = kEndMark;
  return words;
}

inline Text text_of(const std::vector<Word>& words) {
  return {words.data(), static_cast<Index>(words.size())};
}

inline Matrix<float> start_state(const Model& model) {
  Matrix<float> state = Matrix<float>::Zero(1, model.state_size());
  const Symbol symbol = model.table().start_symbol();
  model.advance(&symbol, state);
  return state;
}

// Reads one word, a symbol at a time, and returns its log probability.
inline double read_word(const Model& model, Matrix<float>& state, Word word) {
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

}  // namespace lightkern::lightrnn::testing
