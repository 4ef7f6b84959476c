#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/network/layout.hpp"

namespace lightkern::lightrnn {

using Word = std::int32_t;
using Symbol = std::int32_t;

constexpr Word kEndMark = 0;
constexpr Word kEmpty = -1;

// A text as word indexes, each line followed by the end mark. The caller keeps it alive.
struct Text {
  const Word* words = nullptr;
  Index size = 0;
};

// Why these cells, as WordTable::cells() lists them, are no table for a sound shape; or nullptr.
const char* table_fault(const Shape& shape, const std::vector<Word>& cells);

// Which word lies in which cell. A word is spelled as its row and then its column, but a
// dedicated word as its row alone.
class WordTable {
 public:
  // From cells as cells() lists them. Each word lies in exactly one.
  WordTable(const Shape& shape, std::vector<Word> cells);
  // From all R × C cells, of which a dedicated row uses only its first.
  WordTable(const Shape& shape, const ConstMatrixView<Word>& grid);

  // The one cell of each dedicated row, and then the C cells of each other row.
  const std::vector<Word>& cells() const { return cells_; }

  Index n_words() const { return static_cast<Index>(cell_of_word_.size()); }
  Symbol row(Word word) const {
    const std::int32_t cell = cell_of_word_[word];
    return cell < n_dedicated_ ? cell : n_dedicated_ + (cell - n_dedicated_) / n_columns_;
  }
  Index column(Word word) const {
    const std::int32_t cell = cell_of_word_[word];
    return cell < n_dedicated_ ? 0 : (cell - n_dedicated_) % n_columns_;
  }
  Index n_cells_in(Index row) const { return row < n_dedicated_ ? 1 : n_columns_; }
  // A row's n_cells_in(row) cells.
  const Word* words_in(Index row) const {
    return &cells_[row < n_dedicated_ ? row : n_dedicated_ + (row - n_dedicated_) * n_columns_];
  }
  Word word_at(Index row, Index column) const {
    return column < n_cells_in(row) ? words_in(row)[column] : kEmpty;
  }
  const std::vector<Symbol>& empty_rows() const { return empty_rows_; }

  Symbol column_symbol(Index column) const { return static_cast<Symbol>(n_rows_ + column); }
  // Whether a column follows this symbol. Otherwise it ends a word, and a row follows.
  bool expects_column(Symbol symbol) const { return n_dedicated_ <= symbol && symbol < n_rows_; }
  // The symbol that ends a word's spelling: its column, or the row of a dedicated word.
  Symbol last_symbol(Word word) const {
    return expects_column(row(word)) ? column_symbol(column(word)) : row(word);
  }
  // A sentence starts from a zero state that reads this symbol.
  Symbol start_symbol() const { return last_symbol(kEndMark); }

 private:
  std::int32_t n_rows_, n_columns_, n_dedicated_;
  std::vector<Word> cells_;
  std::vector<std::int32_t> cell_of_word_;
  std::vector<Symbol> empty_rows_;
};

}  // namespace lightkern::lightrnn
