#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "lightrnn/runtime/bytes.hpp"

namespace lightkern::lightrnn {

// Numbers from 0 to some largest one, each in just the bits that the largest needs, and at least one.
// They lie end to end, lowest bit first.
class PackedArray {
 public:
  // Starts from zeros. Each number may be set once, in any order.
  class Builder {
   public:
    Builder(std::size_t size, std::uint32_t largest);
    void set(std::size_t index, std::uint32_t value);
    PackedArray finish() &&;

   private:
    std::size_t size_;
    unsigned width_;
    std::vector<std::uint8_t> bytes_;
  };

  PackedArray() = default;
  // Nothing if `bytes` has another length than such an array. Its numbers may still exceed `largest`.
  static std::optional<PackedArray> view(const Bytes& bytes, std::uint64_t size, std::uint32_t largest);

  std::size_t size() const { return size_; }
  const Bytes& bytes() const { return bytes_; }

  std::uint32_t operator[](std::size_t index) const {
    const std::uint64_t first_bit = std::uint64_t{index} * width_;
    const auto first_byte = static_cast<std::size_t>(first_bit / 8);
    std::uint64_t window = 0;
    if (first_byte + sizeof window <= bytes_.size) {
      std::memcpy(&window, bytes_.data + first_byte, sizeof window);  // one load, as its size is fixed
    } else {
      std::memcpy(&window, bytes_.data + first_byte, bytes_.size - first_byte);
    }
    return static_cast<std::uint32_t>((window >> (first_bit % 8)) & ((std::uint64_t{1} << width_) - 1));
  }

 private:
  PackedArray(Bytes bytes, std::size_t size, unsigned width)
      : bytes_(std::move(bytes)), size_(size), width_(width) {}

  Bytes bytes_;
  std::size_t size_ = 0;
  unsigned width_ = 1;
};

}  // namespace lightkern::lightrnn
