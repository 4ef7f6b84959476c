// These need no Eigen, threads or exceptions, so that they also run under an emulator or in WebAssembly.
#include <doctest/doctest.h>

#include <random>
#include <string>

#include "lightrnn/network/int8/kernels.hpp"

namespace {

namespace int8 = lightkern::lightrnn::int8;
using int8::Size;

// Multiples of reach / 4096 within ±reach. The standard distributions differ between libraries.
std::vector<float> seeded_floats(Size n, float reach, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(n);
  for (float& value : values)
    value = static_cast<float>(static_cast<int>(random() % 8193) - 4096) * (reach / 4096);
  return values;
}

// Checks a product against a triple loop over the untiled integers. Scales that are powers of two keep it
// exact.
void check_product(const int8::Kernels& kernels, Size n_rows, Size n_outputs, Size cols, bool is_extreme) {
  std::mt19937 random(1);
  const Size depth = int8::padded_columns(cols), stride = n_outputs + 3;
  std::vector<std::int8_t> weights(n_outputs * cols), tiles(int8::tiled_size(n_outputs, cols));
  std::vector<std::uint8_t> inputs(n_rows * depth);
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const int extreme = index / cols % 2 == 0 ? -128 : 127;
    weights[index] = static_cast<std::int8_t>(is_extreme ? extreme : static_cast<int>(random() % 256) - 128);
  }
  for (std::uint8_t& input : inputs) input = is_extreme ? 127 : 1 + random() % 127;
  int8::write_tiles(weights.data(), n_outputs, cols, tiles.data());

  const std::vector<float> bias = seeded_floats(n_outputs, 64, 2);
  std::vector<float> input_scales(n_rows), weight_scales(n_outputs);
  std::vector<float> out(n_rows * stride, -1), expected = out;
  std::vector<std::int32_t> zero_sums(n_outputs);
  for (Size output = 0; output < n_outputs; ++output) {
    weight_scales[output] = std::ldexp(1.0F, -static_cast<int>(output % 5));
    for (Size column = 0; column < cols; ++column)
      zero_sums[output] += int8::kInputZero * weights[output * cols + column];
    for (Size row = 0; row < n_rows; ++row) {
      input_scales[row] = std::ldexp(1.0F, -static_cast<int>(row));
      int sum = 0;
      for (Size column = 0; column < cols; ++column) {
        sum += (inputs[row * depth + column] - int8::kInputZero) * weights[output * cols + column];
      }
      expected[row * stride + output] =
          static_cast<float>(sum) * input_scales[row] * weight_scales[output] + bias[output];
    }
  }
  kernels.multiply({n_rows, n_outputs, depth, inputs.data(), input_scales.data(), tiles.data(),
                    weight_scales.data(), zero_sums.data(), bias.data(), out.data(), stride});
  CHECK(out == expected);
}

// All that the float loops make of n seeded numbers, end to end.
std::vector<float> float_results(const int8::Kernels& kernels, Size n) {
  const std::vector<float> from_input = seeded_floats(4 * n, 8, 3), from_state = seeded_floats(4 * n, 4, 4);
  std::vector<float> cell = seeded_floats(n, 4, 5), results(n);
  kernels.update_cell(n, from_input.data(), from_state.data(), cell.data(), results.data());
  std::vector<std::uint8_t> inputs(n);
  results.push_back(kernels.quantise(results.data(), n, inputs.data()));
  results.insert(results.end(), inputs.begin(), inputs.end());
  kernels.subtract(kernels.log_normaliser(from_input.data(), 4 * n), cell.data(), n);
  results.insert(results.end(), cell.begin(), cell.end());
  return results;
}

}  // namespace

TEST_CASE("every int8 product equals a triple loop, at each edge of a block and with no saturation") {
  for (const int8::Kernels* kernels : int8::supported_kernels()) {
    INFO(std::string(kernels->name));
    for (const Size n_rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
      for (const Size n_outputs : {1, 16, 49, 64, 83}) {
        for (const Size cols : {1, 8, 13}) check_product(*kernels, n_rows, n_outputs, cols, false);
      }
    }
    check_product(*kernels, 1, 64, 1024, true);
    check_product(*kernels, 7, 64, 1024, true);
  }
}

TEST_CASE("every set of int8 kernels gives the scalar set's bits, and those are the same on every platform") {
  for (const int8::Kernels* kernels : int8::supported_kernels()) {
    INFO(std::string(kernels->name));
    for (const Size n : {1, 7, 16, 67, 336})
      CHECK(float_results(*kernels, n) == float_results(*int8::scalar_kernels(), n));
  }
  // Recorded on x86-64. A compiler that fuses a multiply with an add gives another sum.
  std::uint32_t checksum = 0;
  for (const float value : float_results(*int8::scalar_kernels(), 336)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    checksum = 31 * checksum + bits;
  }
  CHECK(checksum == 2684649317U);
}

TEST_CASE("the int8 cell is within 3e-4 of the exact one") {
  constexpr Size kUnits = 2000;
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  for (const float reach : {1.0F, 8.0F, 1e30F}) {
    const std::vector<float> gates = seeded_floats(4 * kUnits, reach, 6), zeros(4 * kUnits);
    const std::vector<float> before = seeded_floats(kUnits, 1, 7);
    std::vector<float> cell = before, hidden(kUnits);
    int8::chosen_kernels().update_cell(kUnits, gates.data(), zeros.data(), cell.data(), hidden.data());
    Size n_wrong = 0;
    for (Size unit = 0; unit < kUnits; ++unit) {
      const auto gate = [&](Size index) { return double{gates[index * kUnits + unit]}; };
      const double exact = logistic(gate(1)) * before[unit] + logistic(gate(0)) * std::tanh(gate(2));
      n_wrong += !(std::abs(cell[unit] - exact) < 3e-4);
      n_wrong += !(std::abs(hidden[unit] - logistic(gate(3)) * std::tanh(exact)) < 3e-4);
    }
    CHECK(n_wrong == 0);
  }
}

TEST_CASE("the int8 normaliser equals the exact one, with masked logits and at any level") {
  for (const Size n : {1, 5, 128, 1000}) {
    for (const float level : {-300.0F, 0.0F, 300.0F}) {
      std::vector<float> logits = seeded_floats(n, 16, 8);
      double sum = 0;
      for (Size index = 0; index < n; ++index) {
        logits[index] = index % 3 == 1 ? -1e30F : logits[index] + level;
        sum += std::exp(double{logits[index]} - level);
      }
      CHECK(std::abs(int8::chosen_kernels().log_normaliser(logits.data(), n) - (std::log(sum) + level)) <
            5e-5);
    }
  }
}

TEST_CASE("an input is rounded to the nearest unit, and stays within seven bits") {
  for (const float reach : {0.0F, 1e-3F, 1.0F, 1e9F}) {
    const std::vector<float> values = seeded_floats(300, reach, 9);
    std::vector<std::uint8_t> inputs(values.size());
    const float unit = int8::chosen_kernels().quantise(values.data(), 300, inputs.data());
    CHECK(unit <= std::max(reach, 1e-20F) / int8::kLargestInput);
    for (std::size_t index = 0; index < values.size(); ++index) {
      const int units = inputs[index] - int8::kInputZero;
      CHECK((std::abs(units) <= int8::kLargestInput && std::abs(values[index] / unit - units) <= 0.5001F));
    }
  }
}
