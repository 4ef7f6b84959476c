#pragma once

#include <limits>

#include "assignment/shortlists.hpp"

namespace lightkern {

// The Hungarian method, by shortest augmenting paths (Jonker and Volgenant 1987; Crouse 2016).
// Throughout, a matched row holds a column that minimises its cost plus the column's price.
// There are no more rows than columns, and +infinity forbids a pair.
class Hungarian {
 public:
  explicit Hungarian(CostRows& costs);

  // Starts again from prices that are nearly right. Only for a square problem: in any other the
  // columns left over must be the cheapest, which only equal prices ensure.
  void restart(const Values& prices);
  // Gives a row a free column, which must be its cheapest at the present prices.
  void match(Index row, Index column);

  // Matches the rows that remain, unless that takes more work than `budget` scans of a row.
  // Returns whether it finished; throws if no complete matching exists.
  bool solve(double budget = std::numeric_limits<double>::infinity());

  // Matches rows until most steps have to read a whole row anyway. `PlainHungarian` is then quicker.
  void solve_while_shortlists_pay();

  [[nodiscard]] const Indexes& columns() const { return column_of_row_; }
  [[nodiscard]] const Values& prices() const { return prices_; }

 private:
  static constexpr Index kNone = -1;

  // A row on the search tree. Its columns lie at offset + cost + price from the root.
  struct Visit {
    Index row;
    double offset;
  };
  // A column whose distance is final. The k-th leads to visit k + 1.
  struct Settled {
    Index column;
    double distance;
  };

  // A visit whose columns beyond the shortlist lie at `bound` or further.
  struct Deferred {
    double bound;
    Visit visit;
    bool operator<(const Deferred& other) const { return bound > other.bound; }
  };

  void search(Index root);
  void relax_shortlist(const Visit& visit);
  void relax_row(const Visit& visit);
  void settle(const Settled& next);
  [[nodiscard]] Settled nearest(double last_distance) const;
  [[nodiscard]] Index predecessor(Index settled_index) const;
  void augment();

  CostRows& costs_;
  Shortlists shortlists_;
  Values prices_;
  Values open_prices_;  // infinite for settled columns, which takes them out of every scan
  Values distances_;
  Values block_minima_;
  Indexes column_of_row_;
  Indexes row_of_column_;
  Indexes free_columns_;
  std::vector<Visit> visits_;
  std::vector<Settled> settled_;
  std::vector<Deferred> deferred_;  // a heap, nearest first
  Index work_ = 0;                  // in blocks scanned
  Index n_row_scans_ = 0;
};

}  // namespace lightkern
