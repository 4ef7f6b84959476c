#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/network/cell.hpp"
#include "lightrnn/training/gradient.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

// The largest gap between loss(gradient)'s own gradient and central differences, over all weights.
template <class Loss>
double worst_gradient_error(std::vector<double>& weights, const Loss& loss) {
  std::vector<double> gradient(weights.size());
  loss(gradient);
  double worst = 0;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const auto loss_at = [&](double shift) {
      std::vector<double> unused(weights.size());
      weights[index] += shift;
      const double value = loss(unused);
      weights[index] -= shift;
      return value;
    };
    const double error = std::abs((loss_at(1e-5) - loss_at(-1e-5)) / 2e-5 - gradient[index]);
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  return worst;
}

}  // namespace

TEST_CASE("every gradient of whole lines matches finite differences") {
  for (const bool with_additions : {false, true}) {
    const Shape shape = small_shape(with_additions);
    const WordTable table(shape, small_cells(shape));
    const std::vector<Word> words = random_words(40);
    std::vector<double> weights = random_weights<double>(shape);
    CHECK(worst_gradient_error(weights, [&](std::vector<double>& gradient) {
            return line_gradients(shape, weights.data(), table, text_of(words), gradient.data());
          }) < 1e-7);
  }
}

TEST_CASE("every gradient matches finite differences under dropout, with carried states and resets") {
  for (const bool with_additions : {false, true}) {
    const Shape shape = small_shape(with_additions);
    const WordTable table(shape, small_cells(shape));
    const std::vector<Word> words = random_words(60);
    const std::vector<Segment> segments{{0, 5, 0}, {5, 30, 5}, {30, 34, 30}, {34, 60, 34}};
    std::vector<Lane> lanes(2);
    const SegmentSource source = listed_segments(segments.data(), segments.data() + segments.size());
    Batch batch;
    batch.fill(text_of(words), table, lanes.data(), 2, 3, source);
    batch.fill(text_of(words), table, lanes.data(), 2, 17, source);

    std::vector<double> values = random_weights<double>(shape);
    Weights<double> weights(shape, values.data());
    GradientPass<double> pass(weights, table);
    const Dropout dropout{{0.2F, 0.3F, 0.25F}, 7, 1};
    CHECK(worst_gradient_error(values, [&](std::vector<double>& gradient) {
            Matrix<double> states = Matrix<double>::Constant(2, shape.state_size(), 0.3);
            weights.pack(dropout, 1);
            return pass.run(batch, dropout, states, gradient.data());
          }) < 1e-7);
  }
}

TEST_CASE("the fused cell equals a scalar one, at odd lengths and misaligned starts") {
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  for (const Index size : {1, 7, 8, 19}) {
    const Vector<float> in = 4 * Vector<float>::Random(9 * size + 1);
    const float *from_input = in.data() + 1, *recurrent = from_input + 4 * size,
                *before = recurrent + 4 * size;
    std::vector<float> gates(recurrent, recurrent + 4 * size), cell(size), hidden(size);
    cell_forward(size, from_input, gates.data(), before, cell.data(), hidden.data());
    for (Index unit = 0; unit < size; ++unit) {
      const auto sum = [&](Index gate) {
        return double{from_input[gate * size + unit]} + recurrent[gate * size + unit];
      };
      const double expected = logistic(sum(1)) * before[unit] + logistic(sum(0)) * std::tanh(sum(2));
      CHECK(std::abs(cell[unit] - expected) < 5e-6);
      CHECK(std::abs(hidden[unit] - logistic(sum(3)) * std::tanh(expected)) < 5e-6);
    }
  }
}

TEST_CASE("a dropout mask drops its share and keeps the mean") {
  Matrix<float> values = Matrix<float>::Ones(300, 301);
  Mask{0.3F, 5}.apply<float>(values);
  CHECK(std::abs(static_cast<double>((values.array() == 0).count()) / values.size() - 0.3) < 0.01);
  CHECK(std::abs(values.mean() - 1) < 0.01);
  CHECK(values.colwise().mean().minCoeff() > 0.8);
}
