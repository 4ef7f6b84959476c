#include "kernels/statistics/splitting.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "kernels/statistics/permutations.hpp"
#include "kernels/statistics/random_indexes.hpp"

namespace lightkern {
namespace {

// With this many, a share of 1e-8 has a standard error of about a third of itself.
constexpr Index kParticles = 256;
// A round tries a swap for each row, and this many more, as few rows allow few swaps.
constexpr Index kExtraSwaps = 32;
constexpr int kMostIdleRounds = 16;
constexpr double kTiedWithin = 1e-9;

struct Particle {
  std::vector<Index> order;
  double statistic = 0;
};

// The change in tr(K P L P') if rows i and j exchange their partners.
double change_by_swap(const ConstMatrixView<double>& k, const ConstMatrixView<double>& l,
                      const std::vector<Index>& order, Index i, Index j) {
  const double *k_i = k.row(i).data(), *k_j = k.row(j).data();
  const double *l_i = l.row(order[i]).data(), *l_j = l.row(order[j]).data();
  const auto term = [&](Index m) { return (k_i[m] - k_j[m]) * (l_j[order[m]] - l_i[order[m]]); };
  double even = 0, odd = 0;  // two sums run side by side
  Index m = 0;
  for (; m + 1 < k.rows(); m += 2) {
    even += term(m);
    odd += term(m + 1);
  }
  if (m < k.rows()) even += term(m);
  const double other_rows = even + odd - term(i) - term(j);
  return 2 * other_rows + (k_i[i] - k_j[j]) * (l_j[order[j]] - l_i[order[i]]);
}

// Metropolis steps that keep the permutation uniform among those whose statistic exceeds `level`.
void stir(Particle& particle, const ConstMatrixView<double>& k, const ConstMatrixView<double>& l,
          const std::vector<RowRange>& stratum_of, double level, RandomIndexes random) {
  for (Index step = 0; step < k.rows() + kExtraSwaps; ++step) {
    const Index i = random.below(k.rows());
    const Index j = stratum_of[i].begin + random.below(stratum_of[i].end - stratum_of[i].begin);
    if (i == j) continue;
    const double statistic = particle.statistic + change_by_swap(k, l, particle.order, i, j);
    if (statistic <= level) continue;
    std::swap(particle.order[i], particle.order[j]);
    particle.statistic = statistic;
  }
}

// The level that about half of the particles exceed. It cuts through no tie. They come best first.
double halving_level(const std::vector<Particle>& particles, double tolerance) {
  const double median = particles[kParticles / 2].statistic;
  const bool is_tied_with_best = particles.front().statistic <= median + tolerance;
  return is_tied_with_best ? median - tolerance : median + tolerance;
}

}  // namespace

TailEstimate split_tail(ConstMatrixView<double> k, ConstMatrixView<double> l, const Strata& strata,
                        std::uint64_t seed, double smallest_share, int n_threads) {
  require(smallest_share > 0, "the smallest share must be positive");
  const Vector<double> first = permuted_gram_statistics(k, l, strata, {seed, 0, 1 + kParticles}, n_threads);
  require(first.allFinite(), "the kernel matrices must be finite");
  const double tolerance = kTiedWithin * std::abs(first[0]), target = first[0] - tolerance;
  std::vector<Particle> particles(kParticles);
  for (Index p = 0; p < kParticles; ++p) {
    draw_permutation(strata, seed, 1 + p, particles[p].order);
    particles[p].statistic = first[1 + p];
  }
  std::vector<RowRange> stratum_of;
  for (Index s = 0; s < strata.count(); ++s) {
    stratum_of.insert(stratum_of.end(), strata[s].end - strata[s].begin, strata[s]);
  }

  TailEstimate estimate;
  int n_idle_rounds = 0;
  double level = -kInfinity;
  for (std::uint64_t round = 0; estimate.share > smallest_share && n_idle_rounds < kMostIdleRounds; ++round) {
    check_cancelled();
    std::stable_sort(particles.begin(), particles.end(),
                     [](const Particle& a, const Particle& b) { return a.statistic > b.statistic; });
    level = std::clamp(halving_level(particles, tolerance), level, target);
    const Index n_kept = std::count_if(particles.begin(), particles.end(),
                                       [&](const Particle& each) { return each.statistic > level; });
    if (n_kept == 0) break;  // every statistic is 0
    const double kept_share = static_cast<double>(n_kept) / kParticles;
    estimate.share *= kept_share;
    estimate.log_variance += (1 - kept_share) / static_cast<double>(n_kept);
    if (level == target) break;
    n_idle_rounds = n_kept == kParticles ? n_idle_rounds + 1 : 0;

    const std::uint64_t round_seed = split_mix(seed, round);
    RandomIndexes parents(round_seed, kParticles);
    for (Index p = n_kept; p < kParticles; ++p) particles[p] = particles[parents.below(n_kept)];
    parallel_for(kParticles, n_threads, [&](Index p, int /*worker*/) {
      stir(particles[p], k, l, stratum_of, level, RandomIndexes(round_seed, static_cast<std::uint64_t>(p)));
    });
  }
  return estimate;
}

}  // namespace lightkern
