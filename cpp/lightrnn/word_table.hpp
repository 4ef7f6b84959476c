#pragma once

#include <cstdint>
#include <vector>

#include "lightrnn/layout.hpp"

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

// Which word lies in which cell. A word is spelled as its row and then its column, but a
// dedicated word as its row alone.
class WordTable {
 public:
  // `cells` is R × C. Each word lies in exactly one, and a dedicated row uses only its first.
  WordTable(const Shape& shape, const ConstMatrixView<Word>& cells);

  Index n_words() const { return static_cast<Index>(places_.size()); }
  Symbol row(Word word) const { return places_[word].row; }
  Index column(Word word) const { return places_[word].column; }
  Word word_at(Index row, Index column) const { return cells_(row, column); }
  const Word* words_in(Index row) const { return &cells_(row, 0); }
  const std::vector<Symbol>& empty_rows() const { return empty_rows_; }

  Symbol column_symbol(Index column) const { return static_cast<Symbol>(cells_.rows() + column); }
  // Whether a column follows this symbol. Otherwise it ends a word, and a row follows.
  bool expects_column(Symbol symbol) const { return n_dedicated_ <= symbol && symbol < cells_.rows(); }
  // The symbol that ends a word's spelling: its column, or the row of a dedicated word.
  Symbol last_symbol(Word word) const {
    return expects_column(row(word)) ? column_symbol(column(word)) : row(word);
  }
  // A sentence starts from a zero state that reads this symbol.
  Symbol start_symbol() const { return last_symbol(kEndMark); }

 private:
  struct Place {
    std::int32_t row = -1, column = -1;
  };

  Matrix<Word> cells_;
  Index n_dedicated_;
  std::vector<Place> places_;
  std::vector<Symbol> empty_rows_;
};

}  // namespace lightkern::lightrnn
