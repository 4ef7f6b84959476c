#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "lightrnn/word_table.hpp"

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

}  // namespace lightkern::lightrnn::testing
