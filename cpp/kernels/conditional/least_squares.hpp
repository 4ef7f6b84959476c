#pragma once

#include "common/matrix.hpp"
#include "kernels/conditional/regressors.hpp"

// The two passes over the rows that a regression on a design Φ needs. Both can skip the leading
// columns, so regressors that join a fitted design cost only their own share. Neither result depends
// on the number of threads.

namespace lightkern {

// Writes Φᵀ[Φ', targets] into `out`, where Φ' is the last `out.cols() - targets.cols()` columns
// of Φ. Of the symmetric Φ'ᵀΦ', only the upper triangle is meaningful.
void normal_equations(const Design& design, ConstMatrixView<double> targets, MatrixView<double> out,
                      int n_threads);

// Writes Φ·coefficients into the first columns of `out`, and the squared row norms of Φ·whitener
// into its last. `whitener` is the last columns of an upper triangular U; with UUᵀ = (ΦᵀΦ)⁻¹, those
// norms are these columns' share of the leverages.
void fitted_values(const Design& design, ConstMatrixView<double> coefficients,
                   ConstMatrixView<double> whitener, MatrixView<double> out, int n_threads);

}  // namespace lightkern
