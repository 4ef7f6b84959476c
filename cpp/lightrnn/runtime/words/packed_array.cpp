#include "lightrnn/runtime/words/packed_array.hpp"

namespace lightkern::lightrnn {
namespace {

unsigned bits_needed(std::uint32_t largest) {
  unsigned width = 1;
  while ((std::uint64_t{largest} >> width) != 0) ++width;
  return width;
}

std::uint64_t packed_bytes(std::uint64_t size, unsigned width) { return (size * width + 7) / 8; }

}  // namespace

PackedArray::Builder::Builder(std::size_t size, std::uint32_t largest)
    : size_(size),
      width_(bits_needed(largest)),
      bytes_(static_cast<std::size_t>(packed_bytes(size, width_))) {}

void PackedArray::Builder::set(std::size_t index, std::uint32_t value) {
  const std::uint64_t first_bit = std::uint64_t{index} * width_;
  auto byte = static_cast<std::size_t>(first_bit / 8);
  for (std::uint64_t rest = std::uint64_t{value} << (first_bit % 8); rest != 0; rest >>= 8) {
    bytes_[byte++] |= static_cast<std::uint8_t>(rest);
  }
}

PackedArray PackedArray::Builder::finish() && { return {Bytes::owning(std::move(bytes_)), size_, width_}; }

std::optional<PackedArray> PackedArray::view(const Bytes& bytes, std::uint64_t size, std::uint32_t largest) {
  const unsigned width = bits_needed(largest);
  if (size > SIZE_MAX / width || packed_bytes(size, width) != bytes.size) return std::nullopt;
  return PackedArray(bytes, static_cast<std::size_t>(size), width);
}

}  // namespace lightkern::lightrnn
