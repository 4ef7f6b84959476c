#pragma once

#include <cstdint>

// SplitMix64 (Steele, Lea and Flood 2014). Unlike the standard library's shuffle and distributions,
// it draws the same numbers on every platform, and costs nothing to seed.
namespace lightkern {

// A one-to-one map in which every bit of the result depends on every bit given.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31U);
}

// Draw number `counter` of the stream that `seed` starts; it may seed a stream in its turn. No draw
// depends on another, so a checkpoint needs only its counters.
constexpr std::uint64_t split_mix(std::uint64_t seed, std::uint64_t counter) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;
  return scramble(seed + (counter + 1) * kGoldenRatio);
}

}  // namespace lightkern
