#pragma once

#include <vector>

#include "common/matrix.hpp"

namespace lightkern {

// A column's distinct values, and which of them each row has.
struct Levels {
  Vector<double> values;  // in rising order
  Vector<Index> codes;
  Vector<Index> counts;  // the rows that have each value
};

// The levels of each column of a finite table.
std::vector<Levels> find_levels(ConstMatrixView<double> table, int n_threads);

}  // namespace lightkern
