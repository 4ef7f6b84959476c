#pragma once

#include <type_traits>

#include "common/packs.hpp"
#include "lightrnn/network/activations_avx512.hpp"

// The LSTM's element-wise work for one position, in floats.
namespace lightkern::lightrnn {

template <class T>
Pack<T> sigmoid(const Pack<T>& x) {
  return T(0.5) * (T(0.5) * x).tanh() + T(0.5);
}

#ifdef LIGHTKERN_AVX512
LIGHTKERN_WIDE inline void wide_cell_forward(Index size, const float* from_input, float* gates,
                                             const float* previous_cell, float* cell, float* hidden) {
  using avx512::load, avx512::store;
  for (Index gate = 0; gate < 4; ++gate) {
    for (Index unit = 0; unit < size; unit += avx512::kLanes<float>) {
      const avx512::Mask lanes = avx512::lanes_for<float>(size - unit);
      const Index at = gate * size + unit;
      const __m512 sum = load(gates + at, lanes) + load(from_input + at, lanes);
      store(gates + at, gate == 2 ? avx512::tanh(sum) : avx512::sigmoid(sum), lanes);
    }
  }
  for (Index unit = 0; unit < size; unit += avx512::kLanes<float>) {
    const avx512::Mask lanes = avx512::lanes_for<float>(size - unit);
    const __m512 input = load(gates + unit, lanes), forget = load(gates + size + unit, lanes);
    const __m512 candidate = load(gates + 2 * size + unit, lanes),
                 output = load(gates + 3 * size + unit, lanes);
    const __m512 new_cell = forget * load(previous_cell + unit, lanes) + input * candidate;
    store(cell + unit, new_cell, lanes);
    store(hidden + unit, output * avx512::tanh(new_cell), lanes);
  }
}
#endif

// c = f·c′ + i·g and h = o·tanh c. `gates` comes in as the recurrent part of the 4H
// pre-activations, and leaves as i, f, g, o. `cell` may be `previous_cell`.
template <class T>
void cell_forward(Index size, const T* from_input, T* gates, const T* previous_cell, T* cell, T* hidden) {
#ifdef LIGHTKERN_AVX512
  if constexpr (std::is_same_v<T, float>) {
    if (avx512::is_supported())
      return wide_cell_forward(size, from_input, gates, previous_cell, cell, hidden);
  }
#endif
  // Two loops, as each keeps more independent tanh chains in flight than one would.
  for_each_pack<T>(size, [=](auto pack) {
    const auto sum = [&](Index gate) -> Pack<T> {
      return pack.load(gates + gate * size) + pack.load(from_input + gate * size);
    };
    const Pack<T> input = sigmoid<T>(sum(0)), forget = sigmoid<T>(sum(1));
    const Pack<T> candidate = sum(2).tanh(), output = sigmoid<T>(sum(3));
    pack.store(gates, input);
    pack.store(gates + size, forget);
    pack.store(gates + 2 * size, candidate);
    pack.store(gates + 3 * size, output);
    pack.store(cell, forget * pack.load(previous_cell) + input * candidate);
  });
  for_each_pack<T>(
      size, [=](auto pack) { pack.store(hidden, pack.load(gates + 3 * size) * pack.load(cell).tanh()); });
}

}  // namespace lightkern::lightrnn
