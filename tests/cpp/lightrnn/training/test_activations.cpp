// The float kernels against plain doubles. Which of them run depends on the CPU.
#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/network/cell.hpp"
#include "lightrnn/training/cell_backward.hpp"
#include "lightrnn/training/cross_entropy.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr float kUntouched = 77;

// One value longer than `size`, to show a write past the end.
Vector<float> guarded_random(Index size, float scale) {
  Vector<float> values = scale * Vector<float>::Random(size + 1);
  values[size] = kUntouched;
  return values;
}

double plain_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

void check_cell(Index size, float scale) {
  const Vector<float> from_input = guarded_random(4 * size, scale),
                      from_state = guarded_random(4 * size, scale);
  const Vector<float> before = guarded_random(size, scale), d_above = guarded_random(size, 1);
  const Vector<float> d_next = guarded_random(size, 1), d_after = guarded_random(size, 1);
  Vector<float> gates = from_state, cell = before, hidden = before, d_cell = d_after;
  cell_forward(size, from_input.data(), gates.data(), before.data(), cell.data(), hidden.data());
  cell_backward(size, gates.data(), before.data(), cell.data(), d_above.data(), d_next.data(), d_cell.data());
  for (Index unit = 0; unit < size; ++unit) {
    const auto sum = [&](Index gate) {
      return from_input[gate * size + unit] + from_state[gate * size + unit];
    };
    const double i = plain_sigmoid(sum(0)), f = plain_sigmoid(sum(1)), o = plain_sigmoid(sum(3));
    const double g = std::tanh(double{sum(2)}), c = f * before[unit] + i * g, squashed = std::tanh(c);
    const double dh = d_above[unit] + d_next[unit], dc = d_after[unit] + dh * o * (1 - squashed * squashed);
    const double errors[] = {gates[unit] - dc * g * i * (1 - i),
                             gates[size + unit] - dc * before[unit] * f * (1 - f),
                             gates[2 * size + unit] - dc * i * (1 - g * g),
                             gates[3 * size + unit] - dh * squashed * o * (1 - o), d_cell[unit] - dc * f};
    REQUIRE(std::abs(cell[unit] - c) < 2e-6 * scale);
    REQUIRE(std::abs(hidden[unit] - o * squashed) < 2e-6 * scale);
    for (const double error : errors) REQUIRE(std::abs(error) < 4e-6 * (1 + scale));
  }
  for (const float last : {gates[4 * size], cell[size], hidden[size], d_cell[size]})
    CHECK(last == kUntouched);
}

TEST_CASE("a cell and its gradient are right to rounding, from tiny values to saturated ones") {
  for (const Index size : {1, 7, 8, 15, 16, 17, 40, 200}) {
    for (const float scale : {1e-4F, 1.0F, 5.0F, 100.0F}) check_cell(size, scale);
  }
}

TEST_CASE("the cross entropy is right to rounding, and a masked class gets nothing") {
  for (const Index size : {2, 7, 8, 15, 16, 17, 40, 333}) {
    for (const float scale : {1.0F, 80.0F}) {
      Vector<float> given = guarded_random(size, scale);
      given[size - 1] = kMasked;
      double sum = 0;
      for (Index index = 0; index < size; ++index) sum += std::exp(double{given[index]});
      CHECK(std::abs(log_sum_exp(given.data(), size) - std::log(sum)) < 2e-6 * scale);

      Vector<float> slopes = given, d_bias = Vector<float>::Zero(size);
      const float loss = cross_entropy(slopes.data(), size, 0, d_bias.data());
      CHECK(std::abs(loss - (std::log(sum) - given[0])) < 2e-6 * scale);
      for (Index index = 0; index < size; ++index) {
        REQUIRE(std::abs(slopes[index] - (std::exp(double{given[index]}) / sum - (index == 0 ? 1 : 0))) <
                2e-6);
      }
      CHECK(slopes[size - 1] == 0);
      CHECK(slopes[size] == kUntouched);
    }
  }
}

}  // namespace
}  // namespace lightkern::lightrnn
