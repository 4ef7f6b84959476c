#include "assignment/epsilon_scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace lightkern {
namespace {

constexpr double kLargestLoss = 1e280;
constexpr double kWorstPrecision = 1e-10;

// A first epsilon in proportion to the mean excess bounds the bids of any price war.
constexpr double kFirstEpsilon = 0.03;
constexpr double kLargestStep = 0.2;
constexpr double kSmallestStep = 0.6;

// Of one word's rows, or of its columns.
struct Allowed {
  Index count;
  double mean_excess;
};

Allowed allowed_in(const Values& losses, double lowest) {
  const double excess = (losses - lowest).mean();
  // The mean is quick to find, and a bad loss shows in it unless an infinite one hides it.
  if (!(std::abs(lowest) + (excess * static_cast<double>(losses.size())) < kLargestLoss)) {
    require((losses.abs() < kLargestLoss || losses == kInfinity).all(),
            "the losses contain NaN, -inf or a size above 1e280; use +inf to forbid a row or a column");
    require(lowest < kInfinity, "cost matrix is infeasible");
    const Index count = (losses < kInfinity).count();
    return {count, (losses < kInfinity).select(losses - lowest, 0).sum() / static_cast<double>(count)};
  }
  return {losses.size(), excess};
}

Indexes by_falling_excess(const Values& mean_excesses) {
  Indexes order(mean_excesses.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    return mean_excesses[a] != mean_excesses[b] ? mean_excesses[a] > mean_excesses[b] : a < b;
  });
  return order;
}

}  // namespace

LossSummary::LossSummary(const TableLosses& losses, int n_threads)
    : mean_excesses(losses.n_words()), lowest(losses.n_words()), n_allowed(losses.n_words()) {
  losses.for_each_word(n_threads, [&](Index word, const WordLosses& word_losses, int) {
    const double in_rows = word_losses.rows.minCoeff();
    const double in_columns = word_losses.columns.minCoeff();
    const Allowed rows = allowed_in(word_losses.rows, in_rows);
    const Allowed columns = allowed_in(word_losses.columns, in_columns);
    mean_excesses[word] = rows.mean_excess + columns.mean_excess;
    n_allowed[word] = rows.count * columns.count;
    lowest[word] = in_rows + in_columns;
  });
  forbids_cells =
      std::any_of(n_allowed.begin(), n_allowed.end(), [&](Index count) { return count < losses.n_cells(); });
}

bool LossSummary::is_surely_feasible() const {
  Indexes sorted = n_allowed;
  std::sort(sorted.begin(), sorted.end());
  Index n_served = 0;
  return std::all_of(sorted.begin(), sorted.end(), [&](Index count) { return count > n_served++; });
}

EpsilonScaling::EpsilonScaling(const TableLosses& losses, const LossSummary& summary, int n_threads)
    : auction_(losses, by_falling_excess(summary.mean_excesses), n_threads),
      n_words_(static_cast<double>(losses.n_words())),
      lowest_cost_(summary.lowest.sum()),
      epsilon_(summary.mean_excesses.mean() > 0 ? kFirstEpsilon * summary.mean_excesses.mean() : 1),
      forbids_cells_(summary.forbids_cells) {}

std::optional<TableSolution> EpsilonScaling::refine(double tolerance) {
  // The last few words of a round take long chains of evictions, for little gain. But the cells left
  // over may be ones that they must not take.
  double leftover_share = forbids_cells_ ? 0 : std::min(0.01, tolerance / 2);
  while (epsilon_ >= std::numeric_limits<double>::min()) {
    auction_.run_round(epsilon_, static_cast<Index>(leftover_share * n_words_));
    const auto [cost, gap, rounding, size] = auction_.survey(epsilon_ / 10);
    is_precise_ = rounding <= kWorstPrecision * size;
    const double allowed = tolerance * std::abs(cost);
    const double proven = std::clamp(cost - lowest_cost_, 0.0, gap + rounding);
    if (proven <= allowed) return TableSolution{auction_.cells(), cost, proven};
    if (gap <= rounding) {
      if (!is_precise_) break;
      return TableSolution{auction_.cells(), cost, 0};
    }
    if (gap > epsilon_ * n_words_) leftover_share /= 4;
    epsilon_ *= std::clamp(0.8 * allowed / gap, kLargestStep, kSmallestStep);
  }
  return std::nullopt;
}

}  // namespace lightkern
