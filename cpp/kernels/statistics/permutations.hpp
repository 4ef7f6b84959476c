#pragma once

#include <cstdint>
#include <vector>

#include "common/matrix.hpp"
#include "kernels/statistics/strata.hpp"

namespace lightkern {

// Permutations first, ..., first + count - 1 of the endless sequence that a seed names. Each moves
// rows within their strata only. Number 0 is the identity, which gives the observed statistic.
struct PermutationRange {
  std::uint64_t seed;
  Index first;
  Index count;
};

void draw_permutation(const Strata& strata, std::uint64_t seed, Index number, std::vector<Index>& order);

// |a' P b|^2 for each permutation P of the rows of b: O(n D_a D_b) each.
Vector<double> permuted_feature_statistics(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                           const Strata& strata, PermutationRange range, int n_threads);

// tr(K P L P') for symmetric K and L: O(n^2) each, and the same number where K = a a' and L = b b'.
Vector<double> permuted_gram_statistics(ConstMatrixView<double> k, ConstMatrixView<double> l,
                                        const Strata& strata, PermutationRange range, int n_threads);

// |sum of +-rows|^2 for each draw of random signs. Number 0 flips none.
Vector<double> flipped_statistics(ConstMatrixView<double> rows, PermutationRange range, int n_threads);

}  // namespace lightkern
