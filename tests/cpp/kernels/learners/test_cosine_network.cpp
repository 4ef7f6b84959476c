#include <doctest/doctest.h>

#include <cmath>

#include "kernels/learners/cosine_network.hpp"

using namespace lightkern;

namespace {

// Three columns, the second with two coordinates, and cosines of one, two and four terms.
NetworkShape small_network(Index n_outputs) {
  return {{4, 2, 7}, {0, 1, 1, 2}, {0, 1, 3, 7}, {3, 1, 2, 0, 1, 2, 3}, n_outputs};
}

Matrix<float> network_positions(Index n_rows) {
  Matrix<float> positions =
      Matrix<float>::Random(n_rows, 3).cwiseAbs() * Eigen::Vector3f(3, 1, 6).asDiagonal();
  positions.row(0) << 3, 1, 6;  // the tables' very ends
  return positions;
}

// The formula at the head of cosine_network.hpp, a term at a time.
double plain_network_output(const NetworkShape& shape, const Vector<double>& parameters,
                            const Eigen::RowVectorXf& positions, Index output) {
  Vector<double> features = Vector<double>::Ones(shape.n_features());
  for (Index c = 0; c < shape.n_coordinates(); ++c) {
    double value = 0;
    for (Index entry = 0; entry < shape.column_size(shape.column_of(c)); ++entry) {
      const double distance = std::abs(positions[shape.column_of(c)] - static_cast<double>(entry));
      value += std::max(0.0, 1 - distance) * parameters[shape.table(c) + entry];
    }
    features[shape.n_cosines() + c] = parameters[shape.gates() + c] * value;
  }
  for (Index k = 0; k < shape.n_cosines(); ++k) {
    double turns = parameters[shape.phases() + k];
    for (Index t = shape.first_term(k); t < shape.first_term(k + 1); ++t)
      turns += parameters[shape.frequencies() + t] * features[shape.n_cosines() + shape.coordinate_of(t)];
    features[k] = std::cos(kRadiansPerTurn * turns);
  }
  return parameters.segment(shape.amplitudes(output), shape.n_features()).dot(features);
}

}  // namespace

TEST_CASE("a cosine network's outputs and features follow its formula") {
  const NetworkShape shape = small_network(2);
  const Vector<float> parameters = Vector<float>::Random(shape.n_parameters());
  for (const Index n : {1, 64, 1100}) {
    const Matrix<float> positions = network_positions(n);
    Matrix<float> outputs(n, 2), features(n, 8);
    network_outputs(shape, parameters.data(), positions, outputs, 2);
    NetworkFeatureRows(shape, parameters, {positions.data(), n, 3}, {0, 1, 2, 3, 4, 5, 6, 7})
        .map_rows(0, features);
    for (Index i = 0; i < n; ++i) {
      const double expected = plain_network_output(shape, parameters.cast<double>(), positions.row(i), 1);
      CHECK(std::abs(outputs(i, 1) - expected) < 1e-5);
      CHECK(std::abs(features.row(i).dot(parameters.tail(8)) - expected) < 1e-5);
    }
  }
}

TEST_CASE("a cosine network's gradient equals finite differences") {
  const NetworkShape shape = small_network(3);
  const Vector<float> parameters = Vector<float>::Random(shape.n_parameters());
  const Matrix<float> positions = network_positions(NetworkBlock::kRows);
  const NetworkBlock::Runs slopes = NetworkBlock::Runs::Random(3, NetworkBlock::kRows);
  NetworkBlock block(shape);
  block.load_range(positions, 0, positions.rows());
  block.forward(parameters.data(), true);
  Vector<float> gradient = Vector<float>::Zero(parameters.size());
  block.backward(parameters.data(), slopes, gradient.data());

  const auto objective = [&](Index moved, double step) {
    Vector<double> values = parameters.cast<double>();
    values[moved] += step;
    double sum = 0;
    for (Index i = 0; i < positions.rows(); ++i) {
      for (Index k = 0; k < 3; ++k)
        sum += slopes(k, i) * plain_network_output(shape, values, positions.row(i), k);
    }
    return sum;
  };
  for (Index p = 0; p < parameters.size(); ++p)
    CHECK(gradient[p] == doctest::Approx((objective(p, 1e-6) - objective(p, -1e-6)) / 2e-6).epsilon(1e-3));
}

TEST_CASE("shuffle effects equal those of running the network on shuffled rows") {
  const NetworkShape shape = small_network(2);
  const Vector<float> parameters = Vector<float>::Random(shape.n_parameters());
  const Index n = NetworkBlock::kRows;
  const Matrix<float> positions = network_positions(n);
  const Vector<float> weights = Vector<float>::Random(n).cwiseAbs();
  const Vector<double> effects = shuffle_effects(shape, parameters.data(), positions, weights);
  Matrix<float> before(n, 2), after(n, 2);
  network_outputs(shape, parameters.data(), positions, before, 1);
  for (Index column = 0; column < 3; ++column) {
    Matrix<float> shuffled = positions;
    for (Index i = 0; i < n; ++i) shuffled((i + 1) % n, column) = positions(i, column);
    network_outputs(shape, parameters.data(), shuffled, after, 1);
    CHECK(effects[column] ==
          doctest::Approx((after - before).rowwise().squaredNorm().dot(weights)).epsilon(1e-4));
  }
}

TEST_CASE("a network that reads what it does not have is refused") {
  CHECK_THROWS_AS(NetworkShape({2}, {1}, {0}, {}, 1), std::invalid_argument);
  CHECK_THROWS_AS(NetworkShape({2}, {0}, {0, 1}, {1}, 1), std::invalid_argument);
  CHECK_THROWS_AS(NetworkShape({2}, {0}, {0, 2}, {0}, 1), std::invalid_argument);
  CHECK_THROWS_AS(NetworkShape({1}, {0}, {0}, {}, 1), std::invalid_argument);
}
