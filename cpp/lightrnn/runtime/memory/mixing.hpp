// How much say a memory has beside the network. docs/internals/methods.md has the equations.
#pragma once

#include <array>
#include <cstddef>

namespace lightkern::lightrnn {

// A memory has several sources of counts: single words at each half-life, and then the words that followed
// the present phrase before, by how long a phrase agrees.
constexpr std::size_t kHalfLives = 4, kPhraseLengths = 4, kSources = kHalfLives + kPhraseLengths;
using BySource = std::array<double, kSources>;

// What is known before a word comes, and bears on which source to believe. Evidence lists them.
constexpr std::size_t kCues = kSources + 10;
using Cues = std::array<float, kCues>;
using MixingWeights = std::array<Cues, kSources>;

// A model file may hold one, so its sources and cues may never change their meaning.
struct Mixing {
  MixingWeights weights{};

  // For models that were not validated, and those of the first release.
  static const Mixing& built_in();

  // What one count of each source weighs, where all of the network's words together weigh 1.
  BySource gains(const Cues& cues) const;
};

double weighted_sum(const BySource& gains, const BySource& counts);

}  // namespace lightkern::lightrnn
