#pragma once

#include <limits>

#include "assignment/cost_rows.hpp"

namespace lightkern {

// Each row's cheapest few columns, at cost plus price. Prices only rise, so a list's threshold
// stays a lower bound for all columns that are not on it, and most searches never need them.
class Shortlists {
 public:
  struct Candidate {
    Index column;
    CostRows::Entry cost;
  };
  struct List {
    std::vector<Candidate> candidates;
    double threshold = -std::numeric_limits<double>::infinity();
    Index n_visits = 0;  // since the list was drawn up
    Index n_failures = 0;
    Index patience = 1;
  };

  explicit Shortlists(const CostRows& costs);

  const List& visit(Index row);

  // Notes that a row's list did not suffice, and draws up a new one if that is likely to pay.
  void renew(Index row, const CostRows::Row& costs, const Values& prices);

 private:
  void draw_up(List& list, const CostRows::Row& costs, const Values& prices);

  Index block_width_;
  std::vector<List> lists_;
  Values block_minima_;
  Values sorted_minima_;
  std::vector<Candidate> found_;
};

}  // namespace lightkern
