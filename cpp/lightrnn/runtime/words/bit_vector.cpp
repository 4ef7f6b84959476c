#include "lightrnn/runtime/words/bit_vector.hpp"

#include <algorithm>
#include <bitset>

namespace lightkern::lightrnn {
namespace {

// A select searches only between two samples, which is a cache line or two. They add 3% to the bits.
constexpr std::uint32_t kBitsPerSample = 1024;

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

  const auto n_blocks = static_cast<std::uint32_t>(blocks_.size());
  for (const bool bit : {false, true}) {
    std::vector<std::uint32_t>& samples = sampled_blocks_[bit ? 1 : 0];
    for (std::uint32_t block = 0; block < n_blocks; ++block) {
      if (n_before(bit, block + 1) > std::uint64_t{kBitsPerSample} * samples.size()) samples.push_back(block);
    }
    samples.push_back(n_blocks - 1);
  }
}

std::uint32_t BitVector::rank(std::uint32_t position) const {
  return ones_before_[position / 64] + count_ones(lowest_bits(blocks_[position / 64], position % 64));
}

std::uint32_t BitVector::select(bool bit, std::uint32_t count) const {
  const std::uint32_t* samples = &sampled_blocks_[bit ? 1 : 0][count / kBitsPerSample];
  // Bisects for the last block that has at most `count` such bits before it.
  std::uint32_t block = samples[0];
  for (std::uint32_t n_left = samples[1] - block + 1; n_left > 1; n_left -= n_left / 2) {
    block += n_before(bit, block + n_left / 2) <= count ? n_left / 2 : 0;
  }
  return 64 * block + select_in_block(bit ? blocks_[block] : ~blocks_[block], count - n_before(bit, block));
}

std::uint32_t BitVector::next_zero(std::uint32_t position) const {
  for (;; position += 64 - position % 64) {
    const std::uint64_t zeros = ~blocks_[position / 64] >> (position % 64);
    const std::uint64_t below_lowest = ~zeros & (zeros - 1);
    if (zeros != 0) return position + count_ones(below_lowest);
  }
}

}  // namespace lightkern::lightrnn
