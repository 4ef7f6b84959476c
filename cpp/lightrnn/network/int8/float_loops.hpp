// The float work between the products, as plain loops that the compiler turns into vector code. Like
// product_loops.hpp, this file is included once in the namespace of each instruction set.
//
// Floats are compared through their bits, as a compiler will not vectorise a comparison that might
// trap. Nothing here calls the C library's tanh or exp, which differ between platforms.

// NOLINTBEGIN(bugprone-signed-bitwise): the bits are signed because SSE2 compares only signed integers

constexpr std::int32_t kMagnitudeBits = 0x7FFFFFFF;
// 1.5 × 2²³. Added to a small float, it leaves the nearest integer in the low bits of the sum.
constexpr float kRounder = 12582912.0F;

LIGHTKERN_TARGET inline std::int32_t bits_of(float value) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

LIGHTKERN_TARGET inline float float_of(std::int32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

LIGHTKERN_TARGET inline float clamp_magnitude(float value, float limit) {
  const std::int32_t magnitude = bits_of(value) & kMagnitudeBits, sign = bits_of(value) & ~kMagnitudeBits;
  return float_of(sign | (magnitude < bits_of(limit) ? magnitude : bits_of(limit)));
}

// Seven terms of Lambert's continued fraction, up to where they reach 1. The error is under 1e-4,
// a hundredth of a step of the rounded inputs.
LIGHTKERN_TARGET inline float tanh_of(float value) {
  const float x = clamp_magnitude(value, 4.97F), square = x * x;
  const float numerator = ((square + 378) * square + 17325) * square + 135135;
  const float denominator = ((28 * square + 3150) * square + 62370) * square + 135135;
  return x * numerator / denominator;
}

LIGHTKERN_TARGET inline float sigmoid_of(float value) { return 0.5F * tanh_of(0.5F * value) + 0.5F; }

// exp(value) for value ≤ 0, as 2^whole × 2^fraction, the latter by its Taylor series. The relative
// error is under 1e-5, down to e⁻⁶⁴.
LIGHTKERN_TARGET inline float exp_of(float value) {
  constexpr float kLog2OfE = 1.44269504F;
  constexpr std::int32_t kExponentUnit = 0x800000;
  const float power = clamp_magnitude(value, 64) * kLog2OfE, rounded = power + kRounder;
  const std::int32_t whole = bits_of(rounded) - bits_of(kRounder);
  const float fraction = power - (rounded - kRounder);
  float series = 0.00133335581F * fraction + 0.00961812911F;
  series = series * fraction + 0.0555041087F;
  series = series * fraction + 0.240226507F;
  series = series * fraction + 0.693147181F;
  series = series * fraction + 1;
  return float_of(bits_of(series) + whole * kExponentUnit);
}

LIGHTKERN_TARGET inline float quantise(const float* values, Size n, std::uint8_t* __restrict inputs) {
  constexpr float kLeastRange = 1e-20F;  // so that a row of zeros has a scale too
  std::int32_t largest = bits_of(kLeastRange);
  for (Size index = 0; index < n; ++index) {
    const std::int32_t magnitude = bits_of(values[index]) & kMagnitudeBits;
    largest = magnitude > largest ? magnitude : largest;
  }
  const float to_units = kLargestInput / float_of(largest);
  for (Size index = 0; index < n; ++index) {
    inputs[index] = static_cast<std::uint8_t>(bits_of(values[index] * to_units + (kRounder + kInputZero)));
  }
  return float_of(largest) / kLargestInput;
}

LIGHTKERN_TARGET inline void update_cell(Size size, const float* from_input, const float* from_state,
                                         float* __restrict cell, float* __restrict hidden) {
  for (Size unit = 0; unit < size; ++unit) {
    const float input = sigmoid_of(from_input[unit] + from_state[unit]);
    const float forget = sigmoid_of(from_input[size + unit] + from_state[size + unit]);
    const float candidate = tanh_of(from_input[2 * size + unit] + from_state[2 * size + unit]);
    cell[unit] = forget * cell[unit] + input * candidate;
  }
  for (Size unit = 0; unit < size; ++unit) {
    const float output = sigmoid_of(from_input[3 * size + unit] + from_state[3 * size + unit]);
    hidden[unit] = output * tanh_of(cell[unit]);
  }
}

// Turns a float's bits into an integer of the same order, and back.
LIGHTKERN_TARGET inline std::int32_t in_order(std::int32_t bits) {
  return bits < 0 ? bits ^ kMagnitudeBits : bits;
}

LIGHTKERN_TARGET inline float log_normaliser(const float* logits, Size n) {
  std::int32_t largest = in_order(bits_of(logits[0]));
  for (Size index = 0; index < n; ++index) {
    const std::int32_t rank = in_order(bits_of(logits[index]));
    largest = rank > largest ? rank : largest;
  }
  const float shift = float_of(in_order(largest));

  // A fixed number of running sums fixes the order of the additions, whatever a register holds.
  constexpr Size kSums = 128;
  float sums[kSums] = {};
  for (Size first = 0; first < n; first += kSums) {
    const Size count = std::min(kSums, n - first);
    for (Size index = 0; index < count; ++index) sums[index] += exp_of(logits[first + index] - shift);
  }
  for (Size half = kSums / 2; half > 0; half /= 2) {
    for (Size index = 0; index < half; ++index) sums[index] += sums[half + index];
  }
  return static_cast<float>(std::log(double{sums[0]})) + shift;
}

LIGHTKERN_TARGET inline void subtract(float amount, float* values, Size n) {
  for (Size index = 0; index < n; ++index) values[index] -= amount;
}

// NOLINTEND(bugprone-signed-bitwise)
