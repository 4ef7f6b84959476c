// Plain C++, for any other CPU, and the twin that the tests hold every other set to.
#include "common/unroll.hpp"
#include "lightrnn/network/int8/kernels.hpp"

namespace lightkern::lightrnn::int8 {
namespace {
namespace scalar {
#define LIGHTKERN_TARGET

constexpr const char* kName = "scalar";
constexpr int kDepth = kTileColumns, kRows = 1, kBands = 1, kBandsForOneRow = 1;

struct Sums {
  std::int32_t of_output[kTileRows];
};

inline void add_products(Sums& sums, const std::uint8_t* inputs, const std::int8_t* tile) {
  for (Size output = 0; output < kTileRows; ++output) {
    for (Size column = 0; column < kTileColumns; ++column) {
      sums.of_output[output] += inputs[column] * tile[output * kTileColumns + column];
    }
  }
}

inline void store(const Sums& sums, std::int32_t* out) { std::copy_n(sums.of_output, kTileRows, out); }

#include "lightrnn/network/int8/kernel_set.hpp"
}  // namespace scalar
}  // namespace

const Kernels* scalar_kernels() { return &scalar::kKernels; }

}  // namespace lightkern::lightrnn::int8
