#include "lightrnn/runtime/file/sha256.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/cancellation.hpp"
#include "common/unroll.hpp"

namespace lightkern::lightrnn {
namespace {

// The first 32 bits of the fractions of the first primes' square roots, and of their cube roots.
constexpr std::array<std::uint32_t, 8> kInitialHash{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::array<std::uint32_t, 64> kRoundConstants{
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

constexpr std::uint32_t rotate_right(std::uint32_t word, unsigned count) {
  return (word >> count) | (word << (32 - count));
}

class Sha256 {
 public:
  void add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t filled = n_bytes_ % block_.size(),
                        count = std::min(block_.size() - filled, bytes.size());
      std::copy_n(reinterpret_cast<const std::uint8_t*>(bytes.data()), count, &block_[filled]);
      bytes.remove_prefix(count);
      n_bytes_ += count;
      if (filled + count == block_.size()) compress();
      if (n_bytes_ % (1 << 22) == 0) check_cancelled();
    }
  }

  std::string finish() {
    const std::uint64_t n_bits = 8 * n_bytes_;
    std::string padding = "\x80";
    while ((n_bytes_ + padding.size() + sizeof n_bits) % block_.size() != 0) padding.push_back('\0');
    for (unsigned byte = 8; byte-- > 0;) padding.push_back(static_cast<char>(n_bits >> (8 * byte)));
    add(padding);
    std::string digits;
    for (const std::uint32_t word : hash_) {
      for (unsigned digit = 8; digit-- > 0;) digits.push_back("0123456789abcdef"[(word >> (4 * digit)) % 16]);
    }
    return digits;
  }

 private:
  // The letters are the standard's.
  void compress() {
    std::array<std::uint32_t, 64> w;
    for (std::size_t t = 0; t < 16; ++t) {
      const auto byte = [&](std::size_t index) { return std::uint32_t{block_[4 * t + index]}; };
      w[t] = byte(0) << 24 | byte(1) << 16 | byte(2) << 8 | byte(3);
    }
    auto [a, b, c, d, e, f, g, h] = hash_;
    LIGHTKERN_UNROLL  // after eight rounds each letter is back in its register, so none is copied
        for (std::size_t t = 0; t < 64; ++t) {
      if (t >= 16) {
        const std::uint32_t early = w[t - 15], late = w[t - 2];
        w[t] = w[t - 16] + (rotate_right(early, 7) ^ rotate_right(early, 18) ^ (early >> 3)) + w[t - 7] +
               (rotate_right(late, 17) ^ rotate_right(late, 19) ^ (late >> 10));
      }
      const std::uint32_t choice = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
      const std::uint32_t t1 = h + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) + choice +
                               kRoundConstants[t] + w[t];
      const std::uint32_t t2 = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) + majority;
      h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    const std::array<std::uint32_t, 8> change{a, b, c, d, e, f, g, h};
    for (std::size_t index = 0; index < hash_.size(); ++index) hash_[index] += change[index];
  }

  std::array<std::uint32_t, 8> hash_ = kInitialHash;
  std::array<std::uint8_t, 64> block_{};
  std::uint64_t n_bytes_ = 0;
};

}  // namespace

std::string sha256(std::initializer_list<std::string_view> parts) {
  Sha256 hash;
  for (const std::string_view part : parts) hash.add(part);
  return hash.finish();
}

}  // namespace lightkern::lightrnn
