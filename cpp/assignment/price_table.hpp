#pragma once

#include "assignment/table_losses.hpp"

namespace lightkern {

// A word's cheapest cell, at loss plus price.
struct Quote {
  Index cell;
  double value;
  double others;  // no other cell is cheaper than this
};

// The price of each cell, arranged so that a word finds its cheapest cell in a few row and column
// scans. Floors u and v keep price(i, j) >= u[i] + v[j], which bounds every cell not yet scanned
// (the threshold algorithm of Fagin, Lotem and Naor 2003).
class PriceTable {
 public:
  // Working space of one thread.
  struct Scratch {
    WordLosses bounds;
    WordLosses unscanned;
    Values line;
  };

  PriceTable(Index n_rows, Index n_columns);

  // Cells are numbered row by row.
  [[nodiscard]] Eigen::Map<const Values> prices() const { return {by_row_.data(), by_row_.size()}; }
  void assign(const Values& prices);
  void raise(Index cell, double amount);

  // Finds a cell within `slack` of the cheapest.
  [[nodiscard]] Quote quote(const WordLosses& losses, double slack, Scratch& scratch) const;

 private:
  using Lines = Eigen::ArrayXXd;  // column-major: each line of the table is contiguous

  Lines by_row_;
  Lines by_column_;
  Values row_floor_;
  Values column_floor_;
};

}  // namespace lightkern
