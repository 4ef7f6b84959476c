#pragma once

#include <optional>

#include "assignment/auction.hpp"

namespace lightkern {

struct TableSolution {
  Indexes cells;  // each word's row * n_columns + column
  double cost = 0;
  double gap = 0;  // the cost minus a proven lower bound
};

// What one pass over the losses shows. It refuses NaN, -infinity, and sizes whose sums overflow.
struct LossSummary {
  LossSummary(const TableLosses& losses, int n_threads);

  // Whether the words, served from the most restricted on, would each find a free cell whatever the
  // others took. If not, there may be no assignment, and an auction would never end.
  [[nodiscard]] bool is_surely_feasible() const;

  Values mean_excesses;  // each word's mean loss over the cells that it may take, less its lowest
  Values lowest;
  Indexes n_allowed;  // cells
  bool forbids_cells = false;
};

// Runs rounds of the auction with a falling epsilon. The problem must be feasible.
class EpsilonScaling {
 public:
  EpsilonScaling(const TableLosses& losses, const LossSummary& summary, int n_threads);

  // Goes on until gap <= tolerance * |cost|, or until the gap is mere rounding and so counts as 0.
  // Gives nothing if the losses span so many orders of magnitude that the prices lose precision.
  std::optional<TableSolution> refine(double tolerance);

  [[nodiscard]] Values prices() const { return auction_.prices(); }
  [[nodiscard]] bool is_precise() const { return is_precise_; }

 private:
  Auction auction_;
  double n_words_;
  double lowest_cost_;  // if every word had its own best cell
  double epsilon_;
  bool forbids_cells_;
  bool is_precise_ = true;
};

}  // namespace lightkern
