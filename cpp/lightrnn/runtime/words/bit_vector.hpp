#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "lightrnn/runtime/bytes.hpp"

namespace lightkern::lightrnn {

// Fewer than 2³² bits, lowest first in each byte, with the rank and select of succinct data structures.
class BitVector {
 public:
  BitVector() = default;
  explicit BitVector(const Bytes& bytes);

  Bytes bytes() const {
    return Bytes::borrowing(reinterpret_cast<const std::uint8_t*>(blocks_.data()), n_bytes_);
  }
  std::uint32_t n_ones() const { return ones_before_.back(); }

  bool operator[](std::uint32_t position) const {
    return ((blocks_[position / 64] >> (position % 64)) & 1) != 0;
  }
  // The number of ones before `position`, which may be the end.
  std::uint32_t rank(std::uint32_t position) const;
  // The position of the one, or of the zero, that has `count` of its kind before it. It must exist.
  std::uint32_t select(bool bit, std::uint32_t count) const;
  // The position of the first zero from `position` on. It must exist.
  std::uint32_t next_zero(std::uint32_t position) const;

 private:
  // How many ones, or zeros, lie before a block.
  std::uint32_t n_before(bool bit, std::uint32_t block) const {
    return bit ? ones_before_[block] : 64 * block - ones_before_[block];
  }

  std::size_t n_bytes_ = 0;
  std::vector<std::uint64_t> blocks_;
  std::vector<std::uint32_t> ones_before_;  // for each block, and for the end
  // For zeros and for ones: the blocks of evenly spaced ones among them, and then the last block.
  std::array<std::vector<std::uint32_t>, 2> sampled_blocks_;
};

}  // namespace lightkern::lightrnn
