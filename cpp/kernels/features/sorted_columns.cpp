#include "kernels/features/sorted_columns.hpp"

#include <algorithm>
#include <cmath>

namespace lightkern {
namespace {

// The distance of that rank from `centre`. The nearest values form a run, so it is the least that any run of
// their number reaches.
double distance_of_rank(const double* sorted, Index n, double centre, Index rank) {
  double least = kInfinity;
  for (Index first = 0; first + rank < n; ++first) {
    least =
        std::min(least, std::max(std::abs(sorted[first] - centre), std::abs(sorted[first + rank] - centre)));
  }
  return least;
}

}  // namespace

void median_deviations(ConstMatrixView<double> sorted, Eigen::Ref<Vector<double>> medians,
                       Eigen::Ref<Vector<double>> deviations) {
  const Index n = sorted.cols(), lower = (n - 1) / 2, upper = n / 2;
  require(n > 0 && medians.size() == sorted.rows() && deviations.size() == sorted.rows(),
          "medians need values, and a place for each column");
  for (Index column = 0; column < sorted.rows(); ++column) {
    const double* values = sorted.row(column).data();
    // Halved first, so that no sum overflows.
    const double median = values[lower] / 2 + values[upper] / 2;
    medians[column] = median;
    deviations[column] =
        distance_of_rank(values, n, median, lower) / 2 + distance_of_rank(values, n, median, upper) / 2;
  }
}

std::vector<Index> columns_with_near_values(ConstMatrixView<double> sorted, double tolerance) {
  const auto are_near = [tolerance](double lower, double higher) {
    return higher - lower <= tolerance * std::abs(higher) && higher > lower;
  };
  std::vector<Index> columns;
  for (Index column = 0; column < sorted.rows(); ++column) {
    const double *begin = sorted.row(column).data(), *end = begin + sorted.cols();
    if (std::adjacent_find(begin, end, are_near) != end) columns.push_back(column);
  }
  return columns;
}

}  // namespace lightkern
