#include "common/unroll.hpp"
#include "lightrnn/network/int8/kernels.hpp"

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

namespace lightkern::lightrnn::int8 {

#ifdef __wasm_simd128__
namespace {

// The even bytes and the odd bytes are widened to 16 bits, and multiplied apart.
namespace wasm {
#define LIGHTKERN_TARGET

constexpr const char* kName = "wasm_simd";
constexpr int kDepth = kTileColumns, kRows = 2, kBands = 1, kBandsForOneRow = 1;

struct Sums {
  v128_t quarters[4];
};

inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  const v128_t four = wasm_v128_load32_splat(inputs);
  const v128_t even_inputs = wasm_v128_and(four, wasm_i16x8_splat(0xFF)),
               odd_inputs = wasm_u16x8_shr(four, 8);
  LIGHTKERN_UNROLL
  for (Size quarter = 0; quarter < 4; ++quarter) {
    const v128_t weights = wasm_v128_load(tile + 16 * quarter);
    const v128_t even = wasm_i32x4_dot_i16x8(wasm_i16x8_shr(wasm_i16x8_shl(weights, 8), 8), even_inputs);
    const v128_t odd = wasm_i32x4_dot_i16x8(wasm_i16x8_shr(weights, 8), odd_inputs);
    sums.quarters[quarter] = wasm_i32x4_add(sums.quarters[quarter], wasm_i32x4_add(even, odd));
  }
}

inline void store(const Sums& sums, std::int32_t* out) {
  LIGHTKERN_UNROLL
  for (Size quarter = 0; quarter < 4; ++quarter) wasm_v128_store(out + 4 * quarter, sums.quarters[quarter]);
}

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace wasm

}  // namespace
#endif

const Kernels* wasm_kernels() {
#ifdef __wasm_simd128__
  return &wasm::kKernels;
#else
  return nullptr;
#endif
}

}  // namespace lightkern::lightrnn::int8
