#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "common/split_mix.hpp"

namespace lightkern {

// One of a seed's numbered streams of uniform indexes, so that threads need share no state.
class RandomIndexes {
 public:
  RandomIndexes(std::uint64_t seed, std::uint64_t stream) : seed_(scramble(scramble(seed) + stream)) {}

  Index below(Index bound) {
    const auto bits = static_cast<std::int64_t>(split_mix(seed_, n_drawn_++) >> 11U);
    return static_cast<Index>(static_cast<double>(bits) * 0x1p-53 * static_cast<double>(bound));
  }

 private:
  std::uint64_t seed_;
  std::uint64_t n_drawn_ = 0;
};

}  // namespace lightkern
