#pragma once

#include "common/matrix.hpp"
#include "kernels/feature_map.hpp"

// Products of features that are held in memory, as strata, permutations and all-pairs runs need.
namespace lightkern {

// out = features(x) * directions, without holding the features themselves.
void project_features(const FeatureMap<double>& map, ConstMatrixView<double> x,
                      ConstMatrixView<double> directions, MatrixView<double> out, int n_threads);

// a' b, for any number of threads with the same rounding.
Matrix<double> cross_product(ConstMatrixView<double> a, ConstMatrixView<double> b, int n_threads);

// out = a a'.
void fill_gram_matrix(ConstMatrixView<double> a, MatrixView<double> out, int n_threads);

}  // namespace lightkern
