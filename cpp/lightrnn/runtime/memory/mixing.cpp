#include "lightrnn/runtime/memory/mixing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightkern::lightrnn {

const Mixing& Mixing::built_in() {
  static const Mixing mixing{{{
#include "lightrnn/runtime/memory/built_in_mixing.inc"
  }}};
  return mixing;
}

BySource Mixing::gains(const Cues& cues) const {
  // Far beyond any fitted gain. Whatever a file says, no word's probability becomes zero or infinite.
  constexpr double kLargestLogGain = 15;
  BySource gains;
  for (std::size_t source = 0; source < kSources; ++source) {
    const double log_gain = std::inner_product(cues.begin(), cues.end(), weights[source].begin(), 0.0);
    gains[source] = std::exp(std::clamp(log_gain, -kLargestLogGain, kLargestLogGain));
  }
  return gains;
}

double weighted_sum(const BySource& gains, const BySource& counts) {
  return std::inner_product(gains.begin(), gains.end(), counts.begin(), 0.0);
}

}  // namespace lightkern::lightrnn
