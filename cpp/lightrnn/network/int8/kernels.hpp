#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "lightrnn/network/int8/tiles.hpp"

// The inner loops of an int8 model, once for each instruction set. They use no Eigen, whose templates
// cannot be compiled for two instruction sets into one library.
//
// Every set gives the same bits. That matters, as the least difference in a state would round some
// input the other way, and grow from step to step. The integer sums are exact, and the floats round
// alike as long as this folder is compiled with -ffp-contract=off.
namespace lightkern::lightrnn::int8 {

// An input is rounded to an integer within ±63, and held with 64 added. Seven bits keep AVX2's
// 16-bit sums of two products from saturating, and read the same as signed or unsigned bytes.
constexpr int kLargestInput = 63, kInputZero = 64;

// out = inputs · weightsᵀ + bias.
struct Product {
  Size n_rows, n_outputs;
  Size depth;                  // the weights' padded columns
  const std::uint8_t* inputs;  // n_rows × depth
  const float* input_scales;   // n_rows
  const std::int8_t* tiles;
  const float* weight_scales;     // n_outputs
  const std::int32_t* zero_sums;  // n_outputs: the sums that a row of kInputZero gives
  const float* bias;              // n_outputs
  float* out;
  Size out_stride;
};

struct Kernels {
  const char* name;
  // Rounds one row of n inputs, and returns the value of one unit.
  float (*quantise)(const float* values, Size n, std::uint8_t* inputs);
  void (*multiply)(const Product& product);
  // One step of `size` LSTM units, from the two parts of their 4H pre-activations.
  void (*update_cell)(Size size, const float* from_input, const float* from_state, float* cell,
                      float* hidden);
  // log Σ exp(logits).
  float (*log_normaliser)(const float* logits, Size n);
  void (*subtract)(float amount, float* values, Size n);
};

// Those that this CPU can run, fastest first. The last are the scalar ones.
std::vector<const Kernels*> supported_kernels();
// The fastest, unless the environment variable LIGHTKERN_INT8 names others that this CPU can run.
const Kernels& chosen_kernels();

// Each is nullptr where the compiler or the CPU lacks its instructions.
const Kernels* avx512_vnni_kernels();
const Kernels* avx_vnni_kernels();
const Kernels* avx2_kernels();
const Kernels* sse2_kernels();
const Kernels* neon_dot_kernels();
const Kernels* neon_kernels();
const Kernels* wasm_kernels();
const Kernels* scalar_kernels();

// The four inputs that one tile multiplies, to be copied into every lane of a register.
inline std::int32_t four_inputs(const std::uint8_t* inputs) {
  std::int32_t bytes = 0;
  std::memcpy(&bytes, inputs, sizeof bytes);
  return bytes;
}

}  // namespace lightkern::lightrnn::int8
