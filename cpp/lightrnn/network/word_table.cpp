#include "lightrnn/network/word_table.hpp"

#include <algorithm>

namespace lightkern::lightrnn {
namespace {

constexpr const char* kWrongTableSize = "the word table has another size than the model";

bool is_empty_cell(Word word) { return word == kEmpty; }

std::vector<Word> cells_of_grid(const Shape& shape, const ConstMatrixView<Word>& grid) {
  require(grid.rows() == shape.n_rows && grid.cols() == shape.n_columns, kWrongTableSize);
  std::vector<Word> cells;
  for (Index row = 0; row < grid.rows(); ++row) {
    const Word* words = grid.row(row).data();
    const Index n_cells = row < shape.n_dedicated ? 1 : shape.n_columns;
    require(std::all_of(words + n_cells, words + shape.n_columns, is_empty_cell),
            "a dedicated row of the word table holds a second word");
    cells.insert(cells.end(), words, words + n_cells);
  }
  return cells;
}

}  // namespace

const char* table_fault(const Shape& shape, const std::vector<Word>& cells) {
  if (static_cast<std::int64_t>(cells.size()) != shape.n_cells()) return kWrongTableSize;
  std::vector<bool> is_placed(shape.n_words);
  Index n_placed = 0;
  for (const Word word : cells) {
    if (word == kEmpty) continue;
    if (word < 0 || word >= shape.n_words || is_placed[word]) {
      return "the word table holds a word twice, or one outside the vocabulary";
    }
    is_placed[word] = true;
    ++n_placed;
  }
  return n_placed == shape.n_words ? nullptr : "the word table lacks a word of the vocabulary";
}

WordTable::WordTable(const Shape& shape, std::vector<Word> cells)
    : n_rows_(static_cast<std::int32_t>(shape.n_rows)),
      n_columns_(static_cast<std::int32_t>(shape.n_columns)),
      n_dedicated_(static_cast<std::int32_t>(shape.n_dedicated)),
      cells_(std::move(cells)) {
  require_no(shape_fault(shape));
  require_no(table_fault(shape, cells_));
  cell_of_word_.resize(shape.n_words);
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    if (cells_[cell] != kEmpty) cell_of_word_[cells_[cell]] = static_cast<std::int32_t>(cell);
  }
  for (Symbol row = 0; row < n_rows_; ++row) {
    if (std::all_of(words_in(row), words_in(row) + n_cells_in(row), is_empty_cell))
      empty_rows_.push_back(row);
  }
}

WordTable::WordTable(const Shape& shape, const ConstMatrixView<Word>& grid)
    : WordTable(shape, cells_of_grid(shape, grid)) {}

}  // namespace lightkern::lightrnn
