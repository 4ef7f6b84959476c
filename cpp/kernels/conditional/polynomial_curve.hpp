// The passes over the rows that fitting a polynomial of one variable takes.
#pragma once

#include "common/matrix.hpp"

namespace lightkern {

constexpr Index kCurveDegree = 7;
constexpr Index kCurveTerms = kCurveDegree + 1;

// Writes Pᵀ[P, target], where P holds the powers of `index` clipped to [-1, 1], from the zeroth up.
void curve_normal_equations(const Eigen::Ref<const Vector<double>>& index,
                            const Eigen::Ref<const Vector<double>>& target, MatrixView<double> out);

// Writes the polynomial's value and its slope at each `index`. Beyond [-1, 1] the curve is flat.
void evaluate_curve(const Eigen::Ref<const Vector<double>>& index,
                    const Eigen::Ref<const Vector<double>>& weights, Eigen::Ref<Vector<double>> values,
                    Eigen::Ref<Vector<double>> slopes);

}  // namespace lightkern
