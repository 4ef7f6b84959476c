#include "lightrnn/word_table.hpp"

namespace lightkern::lightrnn {

WordTable::WordTable(const Shape& shape, const ConstMatrixView<Word>& cells)
    : cells_(cells), n_dedicated_(shape.n_dedicated) {
  require(cells.rows() == shape.n_rows && cells.cols() == shape.n_columns && cells.size() >= shape.n_words,
          "the word table has another size than the model");
  places_.resize(shape.n_words);
  Index n_placed = 0;
  for (Symbol row = 0; row < cells.rows(); ++row) {
    const Index n_placed_before = n_placed;
    for (std::int32_t column = 0; column < cells.cols(); ++column) {
      const Word word = cells(row, column);
      if (word == kEmpty) continue;
      require(0 <= word && word < shape.n_words && places_[word].row < 0,
              "the word table holds a word twice, or one outside the vocabulary");
      require(row >= n_dedicated_ || column == 0, "a dedicated row of the word table holds a second word");
      places_[word] = {row, column};
      ++n_placed;
    }
    if (n_placed == n_placed_before) empty_rows_.push_back(row);
  }
  require(n_placed == shape.n_words, "the word table lacks a word of the vocabulary");
}

}  // namespace lightkern::lightrnn
