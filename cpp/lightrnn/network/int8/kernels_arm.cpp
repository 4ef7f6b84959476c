#include "common/unroll.hpp"
#include "lightrnn/network/int8/kernels.hpp"

// On Linux, GCC compiles for instructions beyond the build's, and the kernel says if the CPU has them.
#if defined(__linux__) && defined(__GNUC__) && !defined(__clang__) && defined(__ARM_FP)
#define LIGHTKERN_ARM_TARGETS
#include <sys/auxv.h>
#endif
#if defined(__ARM_NEON) || (defined(LIGHTKERN_ARM_TARGETS) && __ARM_ARCH >= 7)
#define LIGHTKERN_NEON
#include <arm_neon.h>
#endif
#if defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || defined(LIGHTKERN_ARM_TARGETS))
#define LIGHTKERN_NEON_DOT
#endif

namespace lightkern::lightrnn::int8 {

#ifdef LIGHTKERN_NEON_DOT
namespace {

// One instruction multiplies a quarter of a tile.
namespace neon_dot {
#ifdef __ARM_FEATURE_DOTPROD
#define LIGHTKERN_TARGET
#else
#define LIGHTKERN_TARGET [[gnu::target("arch=armv8.2-a+dotprod")]]
#endif

constexpr const char* kName = "neon_dot";
constexpr int kDepth = 2 * kTileColumns, kRows = 4, kBands = 1, kBandsForOneRow = 2;

struct Sums {
  int32x4_t quarters[4];
};

LIGHTKERN_TARGET inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tiles) {
  const int8x8_t eight = vreinterpret_s8_u8(vld1_u8(inputs));
  LIGHTKERN_UNROLL
  for (Size quarter = 0; quarter < 4; ++quarter) {
    int32x4_t& sum = sums.quarters[quarter];
    sum = vdotq_lane_s32(sum, vld1q_s8(tiles + 16 * quarter), eight, 0);
    sum = vdotq_lane_s32(sum, vld1q_s8(tiles + kTileBytes + 16 * quarter), eight, 1);
  }
}

LIGHTKERN_TARGET inline void store(const Sums& sums, std::int32_t* out) {
  LIGHTKERN_UNROLL
  for (Size quarter = 0; quarter < 4; ++quarter) vst1q_s32(out + 4 * quarter, sums.quarters[quarter]);
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace neon_dot

}  // namespace
#endif

#ifdef LIGHTKERN_NEON
namespace {

// The products of two tiles add up in 16 bits, and neighbours among those in 32.
namespace neon {
#ifdef __ARM_NEON
#define LIGHTKERN_TARGET
#else
#define LIGHTKERN_TARGET [[gnu::target("fpu=neon")]]
#endif

constexpr const char* kName = "neon";
constexpr int kDepth = 2 * kTileColumns, kBands = 1, kBandsForOneRow = 1;
constexpr int kRows = sizeof(void*) == 8 ? 2 : 1;  // 32-bit ARM has half the registers

// Each register serves two outputs, with two partial sums for each.
struct Sums {
  int32x4_t pairs[8];
};

LIGHTKERN_TARGET inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tiles) {
  const int32x2_t eight = vreinterpret_s32_u8(vld1_u8(inputs));
  const int8x8_t first = vreinterpret_s8_s32(vdup_lane_s32(eight, 0));
  const int8x8_t second = vreinterpret_s8_s32(vdup_lane_s32(eight, 1));
  LIGHTKERN_UNROLL
  for (Size pair = 0; pair < 8; ++pair) {
    const int16x8_t of_first = vmull_s8(vld1_s8(tiles + 8 * pair), first);
    const int16x8_t of_both = vmlal_s8(of_first, vld1_s8(tiles + kTileBytes + 8 * pair), second);
    sums.pairs[pair] = vpadalq_s16(sums.pairs[pair], of_both);
  }
}

LIGHTKERN_TARGET inline void store(const Sums& sums, std::int32_t* out) {
  LIGHTKERN_UNROLL
  for (Size pair = 0; pair < 8; ++pair) {
    vst1_s32(out + 2 * pair, vpadd_s32(vget_low_s32(sums.pairs[pair]), vget_high_s32(sums.pairs[pair])));
  }
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace neon

}  // namespace
#endif

const Kernels* neon_dot_kernels() {
#if defined(LIGHTKERN_NEON_DOT) && defined(__ARM_FEATURE_DOTPROD)
  return &neon_dot::kKernels;
#elif defined(LIGHTKERN_NEON_DOT)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? &neon_dot::kKernels : nullptr;
#else
  return nullptr;
#endif
}

const Kernels* neon_kernels() {
#if defined(__ARM_NEON)
  return &neon::kKernels;
#elif defined(LIGHTKERN_NEON)
  return (getauxval(AT_HWCAP) & HWCAP_ARM_NEON) != 0 ? &neon::kKernels : nullptr;
#else
  return nullptr;
#endif
}

}  // namespace lightkern::lightrnn::int8
