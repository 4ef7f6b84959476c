#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "kernels/statistics/strata.hpp"

// Sums over groups of rows that depend on each other: clusters, and stretches of a series.
namespace lightkern {

// Adds row i to row groups[i] of `sums`.
void add_group_sums(ConstMatrixView<double> rows, const Eigen::Ref<const Vector<std::int64_t>>& groups,
                    MatrixView<double> sums);

// The flattened sum over t of a[t]' b[t + lag], for pairs that lie in one stratum. Stratum s is added
// to row s % n_sums of the result.
Matrix<double> stratum_cross_products(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                      const Strata& strata, Index lag, Index n_sums, int n_threads);

// For each lag h from 1 to n_lags, the sum and the sum of squares of the products of rows t and t + h in
// one stratum. The rows are centred within strata, which makes these products negative on average, so
// each is taken less its mean over all orders of the stratum's rows.
Matrix<double> neighbour_products(ConstMatrixView<double> rows, const Strata& strata, Index n_lags);

}  // namespace lightkern
