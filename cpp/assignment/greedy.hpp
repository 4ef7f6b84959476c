#pragma once

#include "assignment/table_losses.hpp"

namespace lightkern {

// Each word in turn takes a cell that is neither `taken` nor an earlier word's: the best in its best row
// with room, or the best in its best column with room, whichever is cheaper. That needs each word's losses
// once, where the auction needs them dozens of times, but it proves nothing about the total.
// Cells are numbered row by row. The result does not depend on `n_threads`.
Indexes assign_greedily(const FactoredLosses& losses, const Indexes& taken, int n_threads);

}  // namespace lightkern
