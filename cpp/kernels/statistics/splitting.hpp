#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "kernels/statistics/strata.hpp"

namespace lightkern {

struct TailEstimate {
  double share = 1;
  double log_variance = 0;  // of the estimate's logarithm, if the permutations mix well
};

// Estimates the share of all permutations P, within strata, at which tr(K P L P') reaches its value at
// the identity, by multilevel splitting (Au and Beck 2001; for permutations, Korotkevich et al. 2021).
//
// The better half of some random permutations is kept, copied, and stirred by swaps that stay in that
// half. Each round so halves the share that they stand for, and 1e-9 takes thirty rounds. The search
// ends early, with a share that is too large, below `smallest_share` or where no swap leads higher.
TailEstimate split_tail(ConstMatrixView<double> k, ConstMatrixView<double> l, const Strata& strata,
                        std::uint64_t seed, double smallest_share, int n_threads);

}  // namespace lightkern
