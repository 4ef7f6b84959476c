#pragma once

#include "assignment/epsilon_scaling.hpp"

namespace lightkern {

// Gives each word a cell of its own, with gap <= tolerance * |cost|.
template <typename T>
TableSolution assign_table(const StoredLosses<T>& losses, double tolerance, int n_threads);

// The same. The losses are computed once if they fit in `memory` bytes, and else as needed.
TableSolution assign_table(const FactoredLosses& losses, double tolerance, Index memory, int n_threads);

}  // namespace lightkern
