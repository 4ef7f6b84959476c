#pragma once

#include <vector>

#include "common/matrix.hpp"
#include "kernels/statistics/strata.hpp"

namespace lightkern {

// The cross products of two series, one of which is shifted in a circle. Row k of the result is the
// flattened sum over t of a[t]' b[t + shift], where each stratum is shifted apart, by about k / n_shifts
// of its circle. Row 0 is the plain cross product.
//
// A stratum's circle has `circles[s]` steps: its rows, then zeros. Equal circles give strata of nearly
// equal length the same shifts. Products that lose pairs to the zeros are scaled up to the full variance.
//
// It takes O(n (p + q) log n_shifts + n p q) time for all shifts together, p and q being the widths.
Matrix<double> shifted_cross_products(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                      const Strata& strata, const std::vector<Index>& circles, Index n_shifts,
                                      int n_threads);

}  // namespace lightkern
