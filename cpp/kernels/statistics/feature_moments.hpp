#pragma once

#include <vector>

#include "common/matrix.hpp"
#include "kernels/features/feature_map.hpp"

namespace lightkern {

// A variable's rows and the map that turns a row x into u = features(x) - shift. A shift near the
// features' mean keeps the later centring free of cancellation.
template <class T>
struct FeatureStream {
  ConstMatrixView<T> rows;
  FeatureMap<T> map;
  Vector<T> shift;
};

// Sums over rows. All but the first are left empty unless the second moments are asked for.
template <class T>
struct FeatureSums {
  Vector<T> first;    // sum of u
  Matrix<T> second;   // sum of u u'
  Vector<T> third;    // sum of |u|^2 u
  double fourth = 0;  // sum of |u|^4
};

// Sums over the rows u of x and v of y, from which an unbiased HSIC takes each row's own term.
template <class T>
struct NormProducts {
  double both = 0;    // sum of |u|^2 |v|^2
  Vector<T> along_x;  // sum of |v|^2 u
  Vector<T> along_y;  // sum of |u|^2 v
};

template <class T>
struct FeatureMoments {
  std::vector<FeatureSums<T>> variables;
  Matrix<T> cross;                // sum of u_x u_y', where there are two variables
  NormProducts<T> norm_products;  // where there are two, and the second moments are asked for
};

// Streams one variable, or two with paired rows, in O(D^2) memory. A statistic needs only the first
// sums and the cross product; its null distribution also needs the second moments.
template <class T>
FeatureMoments<double> stream_moments(const std::vector<FeatureStream<T>>& streams, bool with_second_moments,
                                      int n_threads);

}  // namespace lightkern
