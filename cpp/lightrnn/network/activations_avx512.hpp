// exp and tanh on sixteen floats. They agree with Eigen's to a few units of rounding, and pass NaN on.
#pragma once

#include "common/avx512.hpp"

#ifdef LIGHTKERN_AVX512
#include <initializer_list>

#include "common/unroll.hpp"

namespace lightkern::avx512 {

// eˣ = 2^whole · (1 + fraction).
struct SplitExponential {
  __m512 whole, fraction;
};

LIGHTKERN_WIDE inline SplitExponential split_exponential(__m512 x) {
  // log 2 comes in two parts, the first so short that its product with a whole number is exact.
  constexpr float kLog2OfE = 1.44269504F, kLogOf2High = 0.693359375F, kLogOf2Low = -2.12194440e-4F;
  const __m512 whole = nearest_whole(x * kLog2OfE);
  const __m512 rest = (x - whole * kLogOf2High) - whole * kLogOf2Low;
  // Taylor's series of eʳ − 1, for |r| ≤ log 2 / 2.
  __m512 series = broadcast(1.0F / 5040);
  LIGHTKERN_UNROLL
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F}) {
    series = multiply_add(series, rest, broadcast(1 / factorial));
  }
  return {whole, series * rest};
}

// Where one is NaN, these instructions return their second operand.
LIGHTKERN_WIDE inline __m512 at_least(float low, __m512 x) {
  return _mm512_maskz_max_ps(kAllLanes, broadcast(low), x);
}
LIGHTKERN_WIDE inline __m512 at_most(float high, __m512 x) {
  return _mm512_maskz_min_ps(kAllLanes, broadcast(high), x);
}

// For x ≤ 0. The other lanes are zero.
LIGHTKERN_WIDE inline __m512 exp(__m512 x, Mask lanes) {
  constexpr float kVanishing = -110;
  const SplitExponential split = split_exponential(at_least(kVanishing, x));
  return _mm512_maskz_scalef_ps(lanes, split.fraction + 1.0F, split.whole);
}

// (e²ˣ − 1) / (e²ˣ + 1), with a numerator that loses no digits near zero.
LIGHTKERN_WIDE inline __m512 tanh(__m512 x) {
  constexpr float kSaturated = 10;
  const SplitExponential split = split_exponential(2.0F * at_most(kSaturated, at_least(-kSaturated, x)));
  const __m512 power = _mm512_maskz_scalef_ps(kAllLanes, broadcast(1.0F), split.whole);
  const __m512 less_one = multiply_add(power, split.fraction, power - 1.0F);
  return less_one / (less_one + 2.0F);
}

LIGHTKERN_WIDE inline __m512 sigmoid(__m512 x) { return 0.5F * tanh(0.5F * x) + 0.5F; }

}  // namespace lightkern::avx512
#endif
