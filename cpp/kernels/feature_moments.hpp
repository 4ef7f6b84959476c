#pragma once

#include <vector>

#include "common/matrix.hpp"
#include "kernels/feature_map.hpp"

namespace lightkern {

// A variable's rows and the map that turns a row x into u = features(x) - shift. A shift near the
// features' mean keeps the later centring free of cancellation.
template <class T>
struct FeatureStream {
  ConstMatrixView<T> rows;
  FeatureMap<T> map;
  Vector<T> shift;
};

// Sums over rows. All but the first are left empty unless the spread is asked for.
template <class T>
struct FeatureSums {
  Vector<T> first;    // sum of u
  Matrix<T> second;   // sum of u u'
  Vector<T> third;    // sum of |u|^2 u
  double fourth = 0;  // sum of |u|^4
};

template <class T>
struct FeatureMoments {
  std::vector<FeatureSums<T>> variables;
  Matrix<T> cross;  // sum of u_x u_y', where there are two variables
};

// Streams one variable, or two with paired rows, in O(D^2) memory. A statistic needs only the first
// sums and the cross product; its null distribution also needs the spread.
template <class T>
FeatureMoments<double> stream_moments(const std::vector<FeatureStream<T>>& streams, bool with_spread,
                                      int n_threads);

}  // namespace lightkern
