#pragma once

#include "assignment/table_losses.hpp"

namespace lightkern {

// The Hungarian method without shortlists: each step of a search reads a whole row. That is the quicker
// way for small matrices, and for those whose rows all want the same columns. It makes the same choices
// as `Hungarian`, and keeps its buffers from one problem to the next.
class PlainHungarian {
 public:
  // The column of each row, valid until the next call. Throws if no complete matching exists.
  const Indexes& solve(const ConstMatrixView<double>& costs);

  // The same, going on from where `Hungarian` stopped. A row that has no column yet is given as -1.
  const Indexes& finish(const ConstMatrixView<double>& costs, const Values& prices, const Indexes& columns);

 private:
  static constexpr Index kNone = -1;

  // A column whose distance is final.
  struct Settled {
    Index column;
    double distance;
  };

  void reset(Index n_rows, Index n_columns);
  void match_remaining_rows(const ConstMatrixView<double>& costs);
  Settled search(const ConstMatrixView<double>& costs, Index root);
  double relax(const double* costs, Index row, double offset);
  [[nodiscard]] Index column_at(double distance, bool prefer_free) const;
  void augment(const Settled& sink);

  Values prices_;
  Values open_prices_;  // infinite for settled columns, which takes them out of every scan
  Values distances_;
  Values sources_;  // the row that gave each column its distance; a double, to share its vector loop
  Indexes column_of_row_;
  Indexes row_of_column_;
  std::vector<Settled> settled_;
  Index unchecked_work_ = 0;  // costs read since the last look for a cancellation
};

}  // namespace lightkern
