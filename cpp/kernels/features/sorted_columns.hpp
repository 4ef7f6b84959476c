// What a kernel's scale needs to know of a sample's columns. Each row of `sorted` is one column, in rising
// order.
#pragma once

#include <vector>

#include "common/matrix.hpp"

namespace lightkern {

// Writes each column's median, and the median of its distances from that.
void median_deviations(ConstMatrixView<double> sorted, Eigen::Ref<Vector<double>> medians,
                       Eigen::Ref<Vector<double>> deviations);

// The columns in which two values differ, but by at most `tolerance` times the size of the higher.
std::vector<Index> columns_with_near_values(ConstMatrixView<double> sorted, double tolerance);

}  // namespace lightkern
