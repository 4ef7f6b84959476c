#pragma once

#include "common/packs.hpp"

// The LSTM's element-wise work for one position, in floats.
namespace lightkern::lightrnn {

template <class T>
Pack<T> sigmoid(const Pack<T>& x) {
  return T(0.5) * (T(0.5) * x).tanh() + T(0.5);
}

// c = f·c′ + i·g and h = o·tanh c. `gates` comes in as the recurrent part of the 4H
// pre-activations, and leaves as i, f, g, o. `cell` may be `previous_cell`.
template <class T>
void cell_forward(Index size, const T* from_input, T* gates, const T* previous_cell, T* cell, T* hidden) {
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
