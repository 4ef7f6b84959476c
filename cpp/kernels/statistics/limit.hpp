// The loops behind a statistic's limit, which is a weighted sum of chi-squares.
#pragma once

#include <optional>

#include "common/matrix.hpp"

namespace lightkern {

// A matrix of at most half the size, with the eigenvalues of `scatter` that are more than rounding, if there
// are so few. The features of one or two columns span about a dozen directions.
std::optional<Matrix<double>> compress_scatter(ConstMatrixView<double> scatter);

// P(Σ wᵢ χ²(dᵢ) ≥ value) by Lugannani and Rice's formula, for positive weights whose largest is 1.
double saddlepoint_tail(double value, const Eigen::Ref<const Vector<double>>& weights,
                        const Eigen::Ref<const Vector<double>>& degrees);

}  // namespace lightkern
