#pragma once

#include <algorithm>

#include "common/cancellation.hpp"
#include "common/matrix.hpp"
#include "common/product.hpp"
#include "kernels/features/feature_map.hpp"

// Products of features that are held in memory, as strata, permutations and all-pairs runs need.
namespace lightkern {

// out = features(x) * directions, without holding the features themselves.
void project_features(const FeatureMap<double>& map, ConstMatrixView<double> x,
                      ConstMatrixView<double> directions, MatrixView<double> out, int n_threads);

// out += a' b on this thread, for one block of rows. It can be cancelled however wide they are.
template <class T>
void add_cross_product(ConstMatrixView<T> a, ConstMatrixView<T> b, PackedMatrix<T>& scratch, Matrix<T>& out) {
  constexpr Index kColumnsBetweenChecks = 384;
  scratch.pack(b);
  for (Index column = 0; column < a.cols(); column += kColumnsBetweenChecks) {
    const Index width = std::min(kColumnsBetweenChecks, a.cols() - column);
    multiply_transposed<T>(a.middleCols(column, width), scratch, out.middleRows(column, width), Write::add);
    check_cancelled();
  }
}

// a' b, for any number of threads with the same rounding.
Matrix<double> cross_product(ConstMatrixView<double> a, ConstMatrixView<double> b, int n_threads);

// out = a a'.
void fill_gram_matrix(ConstMatrixView<double> a, MatrixView<double> out, int n_threads);

}  // namespace lightkern
