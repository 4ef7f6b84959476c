#pragma once

#include <type_traits>

#include "common/packs.hpp"
#include "lightrnn/network/activations_avx512.hpp"

namespace lightkern::lightrnn {

#ifdef LIGHTKERN_AVX512
LIGHTKERN_WIDE inline void wide_cell_backward(Index size, float* gates, const float* previous_cell,
                                              const float* cell, const float* d_above, const float* d_next,
                                              float* d_cell) {
  using avx512::load, avx512::store;
  for (Index unit = 0; unit < size; unit += avx512::kLanes<float>) {
    const avx512::Mask lanes = avx512::lanes_for<float>(size - unit);
    float* const first = gates + unit;
    const __m512 input = load(first, lanes), forget = load(first + size, lanes);
    const __m512 candidate = load(first + 2 * size, lanes), output = load(first + 3 * size, lanes);
    const __m512 squashed = avx512::tanh(load(cell + unit, lanes));
    const __m512 dh = load(d_above + unit, lanes) + load(d_next + unit, lanes);
    const __m512 dc = load(d_cell + unit, lanes) + dh * output * (1.0F - squashed * squashed);
    store(first, dc * candidate * input * (1.0F - input), lanes);
    store(first + size, dc * load(previous_cell + unit, lanes) * forget * (1.0F - forget), lanes);
    store(first + 2 * size, dc * input * (1.0F - candidate * candidate), lanes);
    store(first + 3 * size, dh * squashed * output * (1.0F - output), lanes);
    store(d_cell + unit, dc * forget, lanes);
  }
}
#endif

// Turns `gates` into the gradients of their pre-activations, and `d_cell` from the gradient of c
// into that of c′. h's gradient comes in two parts: from the layer above and from the next step.
template <class T>
void cell_backward(Index size, T* gates, const T* previous_cell, const T* cell, const T* d_above,
                   const T* d_next, T* d_cell) {
#ifdef LIGHTKERN_AVX512
  if constexpr (std::is_same_v<T, float>) {
    if (avx512::is_supported())
      return wide_cell_backward(size, gates, previous_cell, cell, d_above, d_next, d_cell);
  }
#endif
  for_each_pack<T>(size, [=](auto pack) {
    const Pack<T> input = pack.load(gates), forget = pack.load(gates + size);
    const Pack<T> candidate = pack.load(gates + 2 * size), output = pack.load(gates + 3 * size);
    const Pack<T> squashed = pack.load(cell).tanh();
    const Pack<T> dh = pack.load(d_above) + pack.load(d_next);
    const Pack<T> dc = pack.load(d_cell) + dh * output * (1 - squashed.square());
    pack.store(gates, dc * candidate * input * (1 - input));
    pack.store(gates + size, dc * pack.load(previous_cell) * forget * (1 - forget));
    pack.store(gates + 2 * size, dc * input * (1 - candidate.square()));
    pack.store(gates + 3 * size, dh * squashed * output * (1 - output));
    pack.store(d_cell, dc * forget);
  });
}

}  // namespace lightkern::lightrnn
