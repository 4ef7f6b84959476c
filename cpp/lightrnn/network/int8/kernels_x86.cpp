#include "common/unroll.hpp"
#include "lightrnn/network/int8/kernels.hpp"

#if defined(__GNUC__) && defined(__x86_64__)
#define LIGHTKERN_X86_TARGETS
#include <cpuid.h>
#include <immintrin.h>
#endif
#if defined(__x86_64__) || defined(_M_X64)
#define LIGHTKERN_SSE2
#include <emmintrin.h>
#endif

namespace lightkern::lightrnn::int8 {

#ifdef LIGHTKERN_X86_TARGETS
namespace {

// One instruction multiplies a whole tile.
namespace avx512_vnni {
#define LIGHTKERN_TARGET [[gnu::target("avx512f,avx512bw,avx512vl,avx512vnni")]]

constexpr const char* kName = "avx512_vnni";
constexpr int kDepth = kTileColumns, kRows = 6, kBands = 4, kBandsForOneRow = 4;

using Sums = std::int32_t __attribute__((vector_size(64)));

LIGHTKERN_TARGET inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  sums = Sums(
      _mm512_dpbusd_epi32(__m512i(sums), _mm512_set1_epi32(four_inputs(inputs)), _mm512_loadu_si512(tile)));
}

LIGHTKERN_TARGET inline void store(const Sums& sums, std::int32_t* out) {
  _mm512_storeu_si512(out, __m512i(sums));
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace avx512_vnni

// With the intrinsics' own type, whose lanes have 64 bits, GCC copies each sum at every step.
using EightSums = std::int32_t __attribute__((vector_size(32)));

// The sums of a tile's upper and lower eight rows.
struct TwoHalves {
  EightSums upper, lower;
};

[[gnu::target("avx2")]] inline __m256i load_half(const std::int8_t* tile, Size half) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(tile) + half);
}

[[gnu::target("avx2")]] inline void store(const TwoHalves& sums, std::int32_t* out) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), __m256i(sums.upper));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + 1, __m256i(sums.lower));
}

// The same instruction at half the width, for CPUs that have it without AVX-512.
#if __has_include(<avxvnniintrin.h>)
#define LIGHTKERN_AVX_VNNI
namespace avx_vnni {
#define LIGHTKERN_TARGET [[gnu::target("avx2,avxvnni")]]

constexpr const char* kName = "avx_vnni";
constexpr int kDepth = kTileColumns, kRows = 6, kBands = 1, kBandsForOneRow = 4;

using Sums = TwoHalves;

LIGHTKERN_TARGET inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  const __m256i four = _mm256_set1_epi32(four_inputs(inputs));
  sums.upper = EightSums(_mm256_dpbusd_avx_epi32(__m256i(sums.upper), four, load_half(tile, 0)));
  sums.lower = EightSums(_mm256_dpbusd_avx_epi32(__m256i(sums.lower), four, load_half(tile, 1)));
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace avx_vnni
#endif

// Products add up in pairs to 16 bits, and those in pairs to 32.
namespace avx2 {
#define LIGHTKERN_TARGET [[gnu::target("avx2")]]

constexpr const char* kName = "avx2";
constexpr int kDepth = kTileColumns, kRows = 4, kBands = 1, kBandsForOneRow = 2;

using Sums = TwoHalves;

LIGHTKERN_TARGET inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  const __m256i four = _mm256_set1_epi32(four_inputs(inputs)), ones = _mm256_set1_epi16(1);
  sums.upper += EightSums(_mm256_madd_epi16(_mm256_maddubs_epi16(four, load_half(tile, 0)), ones));
  sums.lower += EightSums(_mm256_madd_epi16(_mm256_maddubs_epi16(four, load_half(tile, 1)), ones));
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace avx2

}  // namespace
#endif

#ifdef LIGHTKERN_SSE2
namespace {

// The even bytes and the odd bytes are widened to 16 bits, and multiplied apart.
namespace sse2 {
#define LIGHTKERN_TARGET

constexpr const char* kName = "sse2";
constexpr int kDepth = kTileColumns, kRows = 2, kBands = 1, kBandsForOneRow = 1;

struct Sums {
  __m128i quarters[4];
};

inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  const __m128i four = _mm_set1_epi32(four_inputs(inputs));
  const __m128i even_inputs = _mm_and_si128(four, _mm_set1_epi16(0xFF)), odd_inputs = _mm_srli_epi16(four, 8);
  LIGHTKERN_UNROLL
  for (int quarter = 0; quarter < 4; ++quarter) {
    const __m128i weights = _mm_loadu_si128(reinterpret_cast<const __m128i*>(tile) + quarter);
    const __m128i even = _mm_madd_epi16(_mm_srai_epi16(_mm_slli_epi16(weights, 8), 8), even_inputs);
    const __m128i odd = _mm_madd_epi16(_mm_srai_epi16(weights, 8), odd_inputs);
    sums.quarters[quarter] = _mm_add_epi32(sums.quarters[quarter], _mm_add_epi32(even, odd));
  }
}

inline void store(const Sums& sums, std::int32_t* out) {
  LIGHTKERN_UNROLL
  for (int quarter = 0; quarter < 4; ++quarter) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out) + quarter, sums.quarters[quarter]);
  }
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace sse2

}  // namespace
#endif

const Kernels* avx512_vnni_kernels() {
#ifdef LIGHTKERN_X86_TARGETS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni")) {
    return &avx512_vnni::kKernels;
  }
#endif
  return nullptr;
}

const Kernels* avx_vnni_kernels() {
#ifdef LIGHTKERN_AVX_VNNI
  // Few compilers' __builtin_cpu_supports know this one. In a virtual machine cpuid is slow, so ask once.
  static const bool has_vnni = [] {
    constexpr unsigned kVnniBit = 0x10;
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & kVnniBit) != 0;
  }();
  if (has_vnni && avx2_kernels() != nullptr) return &avx_vnni::kKernels;
#endif
  return nullptr;
}

const Kernels* avx2_kernels() {
#ifdef LIGHTKERN_X86_TARGETS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) return &avx2::kKernels;
#endif
  return nullptr;
}

const Kernels* sse2_kernels() {
#ifdef LIGHTKERN_SSE2
  return &sse2::kKernels;
#else
  return nullptr;
#endif
}

}  // namespace lightkern::lightrnn::int8
