#pragma once

#include "common/matrix.hpp"
#include "kernels/conditional/regressors.hpp"

// Products with a matrix S of splines that skip its zeros. Splines are most of a wide design.

namespace lightkern {

// The dense side of these products must have a multiple of this many columns.
constexpr Index kSplineStrip = 8;

// sums += Sᵀ·dense, over the rows of S from `first_row` on, as many as `dense` has.
void add_transposed_product(const SplineRegressors& splines, Index first_row, ConstMatrixView<double> dense,
                            MatrixView<double> sums);

// out += S·coefficients, for the rows of S from `first_row` on, as many as `out` has.
void add_product(const SplineRegressors& splines, Index first_row, ConstMatrixView<double> coefficients,
                 MatrixView<double> out);

// Returns leftᵀ·right, over all rows.
Matrix<double> transposed_product(const SplineRegressors& left, const SplineRegressors& right);

}  // namespace lightkern
