// What the AVX-512 kernels share. They live inside the AVX2 build, and are picked at run time: a third build
// of everything would take half as long again to compile. None may call Eigen, whose packets stay narrow.
#pragma once

#if defined(__GNUC__) && defined(__AVX2__) && !defined(__AVX512F__)
#define LIGHTKERN_AVX512
#define LIGHTKERN_WIDE [[gnu::target("avx512f")]]

#include <immintrin.h>

#include "common/matrix.hpp"

namespace lightkern::avx512 {

inline bool is_supported() { return __builtin_cpu_supports("avx512f"); }

template <class T>
constexpr Index kLanes = 64 / sizeof(T);

// A bit for each lane of a register.
using Mask = unsigned;
// Unmasked intrinsics start from an undefined register, of which GCC 12 warns. This mask costs nothing.
constexpr __mmask16 kAllLanes = 0xFFFF;

// The lanes that hold values, where `n_left` remain of an array.
template <class T>
Mask lanes_for(Index n_left) {
  return n_left >= kLanes<T> ? kAllLanes : (1U << static_cast<unsigned>(n_left)) - 1U;
}

LIGHTKERN_WIDE inline __m512 broadcast(float value) { return _mm512_set1_ps(value); }
LIGHTKERN_WIDE inline __m512d broadcast(double value) { return _mm512_set1_pd(value); }
LIGHTKERN_WIDE inline __m512 load(const float* from) { return _mm512_loadu_ps(from); }
LIGHTKERN_WIDE inline __m512d load(const double* from) { return _mm512_loadu_pd(from); }
// The other lanes are zero, and their memory is not touched.
LIGHTKERN_WIDE inline __m512 load(const float* from, Mask lanes) {
  return _mm512_maskz_loadu_ps(lanes, from);
}
LIGHTKERN_WIDE inline __m512d load(const double* from, Mask lanes) {
  return _mm512_maskz_loadu_pd(lanes, from);
}
LIGHTKERN_WIDE inline void store(float* to, __m512 values, Mask lanes) {
  _mm512_mask_storeu_ps(to, lanes, values);
}
LIGHTKERN_WIDE inline void store(double* to, __m512d values, Mask lanes) {
  _mm512_mask_storeu_pd(to, lanes, values);
}
LIGHTKERN_WIDE inline __m512 multiply_add(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }
LIGHTKERN_WIDE inline __m512d multiply_add(__m512d a, __m512d b, __m512d c) {
  return _mm512_fmadd_pd(a, b, c);
}
LIGHTKERN_WIDE inline __m512 nearest_whole(__m512 x) { return _mm512_maskz_roundscale_ps(kAllLanes, x, 0); }
LIGHTKERN_WIDE inline __m512d nearest_whole(__m512d x) { return _mm512_maskz_roundscale_pd(0xFF, x, 0); }

}  // namespace lightkern::avx512
#endif
