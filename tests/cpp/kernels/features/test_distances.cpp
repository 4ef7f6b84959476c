#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "kernels/features/distances.hpp"

using namespace lightkern;

TEST_CASE("pair distances equal scalar ones, also a few columns at a time") {
  const Matrix<double> points = Matrix<double>::Random(13, 5);
  for (const bool is_l1 : {false, true}) {
    Vector<double> distances = Vector<double>::Zero(13 * 12 / 2);
    add_pair_distances(points.leftCols(2), is_l1, distances);
    add_pair_distances(points.rightCols(3), is_l1, distances);
    for (Index first = 0, pair = 0; first < 13; ++first) {
      for (Index second = first + 1; second < 13; ++second, ++pair) {
        double sum = 0;
        for (Index k = 0; k < 5; ++k)
          sum += std::pow(std::abs(points(first, k) - points(second, k)), is_l1 ? 1 : 2);
        CHECK(distances[pair] == doctest::Approx(sum).epsilon(1e-13));
      }
    }
  }
}

TEST_CASE("the positive medians are those of a full sort, whatever their sample sees") {
  CHECK_FALSE(positive_medians(Vector<double>::Zero(5000)).has_value());
  for (const Index size : {1, 2, 7, 1000, 1100, 20'001}) {
    for (const int kind : {0, 1, 2, 3}) {
      Vector<double> values = Vector<double>::Random(size).cwiseMax(0);
      if (kind == 1) values = (3 * values).array().round();
      if (kind >= 2) values(Eigen::seq(0, size - 1, 61)).setConstant(kind == 2 ? 1e-9 : kInfinity);
      values[size - 1] = 0.25;
      std::vector<double> sorted;
      std::copy_if(values.begin(), values.end(), std::back_inserter(sorted), [](double v) { return v > 0; });
      std::sort(sorted.begin(), sorted.end());
      const bool agrees =
          positive_medians(values) == std::pair(sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
      CHECK(agrees);
    }
  }
}
