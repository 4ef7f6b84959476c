#include "lightrnn/runtime/words/bit_vector.hpp"

#include <algorithm>
#include <bitset>

namespace lightkern::lightrnn {
namespace {

std::uint32_t count_ones(std::uint64_t block) {
  return static_cast<std::uint32_t>(std::bitset<64>(block).count());
}

std::uint64_t lowest_bits(std::uint64_t block, std::uint32_t count) {
  return block & ((std::uint64_t{1} << count) - 1);
}

std::uint32_t select_in_block(std::uint64_t block, std::uint32_t count) {
  std::uint32_t position = 0;
  for (std::uint32_t step = 32; step > 0; step /= 2) {
    position += count_ones(lowest_bits(block, position + step)) <= count ? step : 0;
  }
  return position;
}

}  // namespace

BitVector::BitVector(const Bytes& bytes) : n_bytes_(bytes.size), blocks_(bytes.size / 8 + 1) {
  std::copy_n(bytes.data, bytes.size, reinterpret_cast<std::uint8_t*>(blocks_.data()));
  ones_before_.reserve(blocks_.size() + 1);
  ones_before_.push_back(0);
  for (const std::uint64_t block : blocks_) ones_before_.push_back(ones_before_.back() + count_ones(block));
}

std::uint32_t BitVector::rank(std::uint32_t position) const {
  return ones_before_[position / 64] + count_ones(lowest_bits(blocks_[position / 64], position % 64));
}

std::uint32_t BitVector::select(bool bit, std::uint32_t count) const {
  const auto n_before = [&](std::uint32_t block) {
    return bit ? ones_before_[block] : 64 * block - ones_before_[block];
  };
  // Bisects for the last block that has at most `count` such bits before it.
  std::uint32_t block = 0;
  for (auto n_left = static_cast<std::uint32_t>(blocks_.size()); n_left > 1; n_left -= n_left / 2) {
    block += n_before(block + n_left / 2) <= count ? n_left / 2 : 0;
  }
  return 64 * block + select_in_block(bit ? blocks_[block] : ~blocks_[block], count - n_before(block));
}

}  // namespace lightkern::lightrnn
