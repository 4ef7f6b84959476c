#pragma once

#include "common/matrix.hpp"
#include "kernels/statistics/permutations.hpp"

namespace lightkern {

// |a' P b|^2 for each permutation P, where only the first rows of a are given and the rest are zero.
// Only their partners are drawn, so a permutation takes a time that does not grow with the rows of b.
Vector<double> permuted_rare_statistics(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                        PermutationRange range, int n_threads);

}  // namespace lightkern
