#include "assignment/proportional_words.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

template <typename T>
constexpr double kRelativeError = 16 * std::numeric_limits<T>::epsilon();
// Each takes a search of the Hungarian method, which among so many ties may read every word's every cell.
constexpr Index kMostExceptions = 16;

// The pattern's losses in the rows, or in the columns.
struct Pattern {
  explicit Pattern(const Values& losses) {
    const double lowest = losses.minCoeff(&best);
    excess = losses - lowest;
    size = losses.abs() + std::abs(lowest);
    range = excess.maxCoeff(&worst);
  }

  [[nodiscard]] double multiple_in(const Values& losses) const {
    return (losses[worst] - losses[best]) / range;
  }

  // Rounding is judged loss by loss, or a huge one that stands for a forbidden cell would hide the others.
  [[nodiscard]] bool explains(const Values& losses, double multiple, double precision) const {
    const auto error = (losses - losses[best] - (multiple * excess)).abs();
    return (error <= precision * (losses.abs() + std::abs(losses[best]) + (multiple * size))).all();
  }

  Values excess;
  Values size;
  Index best = 0;
  Index worst = 0;
  double range = 0;
};

Indexes rising_order(const Values& values) {
  Indexes order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return values[a] < values[b]; });
  return order;
}

}  // namespace

template <typename T>
std::optional<SortedMatching> match_proportional_words(const StoredLosses<T>& losses, Index widest) {
  WordLosses word_losses;
  losses.read(widest, word_losses);
  const Pattern rows(word_losses.rows);
  const Pattern columns(word_losses.columns);
  if (rows.range + columns.range == 0) return std::nullopt;

  Values multiples = Values::Zero(losses.n_cells());
  Indexes unmatched;
  Index n_exceptions = 0;
  for (Index word = 0; word < losses.n_words(); ++word) {
    check_cancelled();
    losses.read(word, word_losses);
    const auto& [in_rows, in_columns] = word_losses;
    const double multiple =
        rows.range >= columns.range ? rows.multiple_in(in_rows) : columns.multiple_in(in_columns);
    const auto fits = [&](double precision) {
      return rows.explains(word_losses.rows, multiple, precision) &&
             columns.explains(word_losses.columns, multiple, precision);
    };
    if (in_rows.allFinite() && in_columns.allFinite() && multiple >= 0 && fits(kRelativeError<T>)) {
      multiples[word] = multiple;
      if (fits(kRelativeError<double>)) continue;
    } else if (++n_exceptions > kMostExceptions) {
      return std::nullopt;
    }
    unmatched.push_back(word);
  }

  Values excess(losses.n_cells());
  for (Index row = 0; row < losses.n_rows(); ++row) {
    excess.segment(row * losses.n_columns(), losses.n_columns()) = rows.excess[row] + columns.excess;
  }
  const Indexes words = rising_order(-multiples);
  const Indexes cells = rising_order(excess);
  SortedMatching matching{Indexes(losses.n_cells()), Values::Zero(losses.n_cells())};
  for (Index rank = 0; rank < losses.n_cells(); ++rank) {
    const Index word = words[rank];
    const Index cell = cells[rank];
    const Index better = cells[std::max<Index>(rank - 1, 0)];
    matching.cells[word] = cell;
    // The better cell costs just enough more that this word gains nothing by it.
    matching.prices[cell] = matching.prices[better] - (multiples[word] * (excess[cell] - excess[better]));
  }
  for (const Index word : unmatched) matching.cells[word] = SortedMatching::kUnmatched;
  return matching;
}

template std::optional<SortedMatching> match_proportional_words(const StoredLosses<float>&, Index);
template std::optional<SortedMatching> match_proportional_words(const StoredLosses<double>&, Index);

}  // namespace lightkern
