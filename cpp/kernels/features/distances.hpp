// The median distance between rows, which sets a kernel's default bandwidth.
#pragma once

#include <optional>
#include <utility>

#include "common/matrix.hpp"

namespace lightkern {

// Adds each pair of rows' squared Euclidean distance, or its L1 distance, to `distances`, which
// has n(n − 1)/2 values. So wide rows may come a few columns at a time.
void add_pair_distances(const ConstMatrixView<double>& points, bool is_l1,
                        Eigen::Ref<Vector<double>> distances);

// The lower and upper median of the positive values, if there are any.
std::optional<std::pair<double, double>> positive_medians(const Eigen::Ref<const Vector<double>>& values);

}  // namespace lightkern
