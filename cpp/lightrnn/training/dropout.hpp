#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "common/split_mix.hpp"

namespace lightkern::lightrnn {

// A dropout mask that is hashed, not stored: the backward pass applies the same one again.
struct Mask {
  float rate = 0;
  std::uint64_t seed = 0;

  template <class T>
  void apply(Index row, T* values, Index n) const {
    if (rate == 0) return;
    const auto start = static_cast<std::uint32_t>(split_mix(seed, row));
    const auto threshold = static_cast<std::int32_t>(rate * (1 << 24));
    const T scale = 1 / (1 - T(rate));
    for (std::int32_t index = 0; index < static_cast<std::int32_t>(n); ++index) {
      std::uint32_t bits = start + static_cast<std::uint32_t>(index) * 0x9E3779B9U;
      bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU;
      bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
      values[index] *= static_cast<std::int32_t>(bits >> 8) < threshold ? T(0) : scale;
    }
  }

  template <class T>
  void apply(MatrixView<T> values) const {
    for (Index row = 0; row < values.rows(); ++row) apply(row, &values(row, 0), values.cols());
  }
};

struct DropoutRates {
  float input = 0;      // symbol vectors, with one mask for each distinct symbol of a batch
  float hidden = 0;     // each layer's output
  float recurrent = 0;  // the recurrent weights themselves (DropConnect)
};

// The masks of one training step. The default drops nothing.
struct Dropout {
  DropoutRates rates;
  std::uint64_t seed = 0;
  Index shard = 0;

  Mask input() const { return {rates.input, split_mix(split_mix(seed, 0), shard)}; }
  Mask hidden(Index layer) const {
    return {rates.hidden, split_mix(split_mix(split_mix(seed, 1), shard), layer)};
  }
  Mask recurrent(Index layer) const { return {rates.recurrent, split_mix(split_mix(seed, 2), layer)}; }
  // A sampled softmax drops rows and columns.
  std::uint64_t softmax_seed() const { return split_mix(split_mix(seed, 3), shard); }
};

}  // namespace lightkern::lightrnn
