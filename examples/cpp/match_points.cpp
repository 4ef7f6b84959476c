// The core without Python: Fourier features stand in for a kernel, and the Hungarian solver uses
// it to match some points with their shuffled, noisy copies.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

#include "assignment/dense_solver.hpp"
#include "kernels/features/feature_map.hpp"

namespace lk = lightkern;

namespace {

constexpr lk::Index kPoints = 200, kColumns = 8, kFeatures = 512;
constexpr double kGamma = 0.1;

lk::Index count_matches() {
  std::mt19937 random(0);
  const auto normal = [&](lk::Index rows, lk::Index columns, double deviation) -> lk::Matrix<double> {
    std::normal_distribution<double> draw(0, deviation);
    return lk::Matrix<double>::NullaryExpr(rows, columns, [&] { return draw(random); });
  };
  lk::Indexes order(kPoints);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  const lk::Matrix<double> points = normal(kPoints, kColumns, 1);
  const lk::Matrix<double> copies = points(order, Eigen::placeholders::all) + normal(kPoints, kColumns, 0.05);

  // The frequencies of exp(−γ‖x − y‖²) are normal, with variance 2γ.
  using Vector = lk::Vector<double>;
  const lk::FeatureMap<double> map({normal(kColumns, kFeatures / 2, std::sqrt(2 * kGamma)),
                                    Vector::Zero(kFeatures / 2), Vector::Zero(kColumns),
                                    Vector::Ones(kColumns), kFeatures});
  lk::Matrix<double> of_points(kPoints, kFeatures), of_copies(kPoints, kFeatures);
  map.map_block(points, of_points);
  map.map_block(copies, of_copies);

  const lk::Matrix<double> costs = -of_copies * of_points.transpose();
  const lk::Indexes matched = lk::assign_dense(costs);
  return std::inner_product(matched.begin(), matched.end(), order.begin(), lk::Index{0}, std::plus<>(),
                            std::equal_to<>());
}

}  // namespace

int main() try {
  const lk::Index n_matches = count_matches();
  std::cout << n_matches << " of " << kPoints << " copies found their point\n";
  return n_matches == kPoints ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
