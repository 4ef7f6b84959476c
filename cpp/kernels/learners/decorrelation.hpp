// StableNet's objective (Zhang et al. 2021): the dependence between columns under row weights.
#pragma once

#include "kernels/features/feature_rows.hpp"

namespace lightkern {

// Feature a must be a function of column a % n_columns alone. With C the weighted covariance of the
// features, C_ij its block for two columns, and m_i the weighted mean of one column's features, it is
//     Σ_{i<j} max(0, |C_ij|_F / sqrt(tr C_ii tr C_jj) - threshold)²
//   + drift_cost Σ_i |m_i - plain_mean_i|² / tr C_ii.
// The second sum keeps each column's own distribution, which weights could otherwise squeeze into
// a corner where the columns happen to be independent.
struct DependenceObjective {
  Index n_columns;
  double threshold, drift_cost;
  Vector<double> plain_mean;
};

// `moments` is Σ weights[r] aᵀa over the rows, with a = [features | 1]. On entry it holds that sum
// for earlier rows (or zeros); on return, for all. All the weights together must add up to 1.
// `gradient` receives the derivatives by the weights, up to one constant added to all of them.
double weighted_dependence(const FeatureRows<double>& rows, const DependenceObjective& objective,
                           const Eigen::Ref<const Vector<double>>& weights, MatrixView<double> moments,
                           Eigen::Ref<Vector<double>> gradient, int n_threads);

}  // namespace lightkern
