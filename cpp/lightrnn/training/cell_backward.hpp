#pragma once

#include "common/packs.hpp"

namespace lightkern::lightrnn {

// Turns `gates` into the gradients of their pre-activations, and `d_cell` from the gradient of c
// into that of c′. h's gradient comes in two parts: from the layer above and from the next step.
template <class T>
void cell_backward(Index size, T* gates, const T* previous_cell, const T* cell, const T* d_above,
                   const T* d_next, T* d_cell) {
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
