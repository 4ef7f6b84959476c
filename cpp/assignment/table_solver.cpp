#include "assignment/table_solver.hpp"

#include <algorithm>
#include <utility>

#include "assignment/hungarian.hpp"
#include "assignment/proportional_words.hpp"

namespace lightkern {
namespace {

// The Hungarian method takes at most words * words * cells steps. Below this it needs no auction.
constexpr double kSmallProblem = 1e8;

// Each of its scans visits every cell, so in a larger table the auction finishes sooner.
constexpr Index kLargestHungarianTable = 40'000;
constexpr double kHandOverTolerance = 1e-6;
constexpr double kScansPerCell = 6;
// Enough for the words that break the pattern, and still less than an auction among such ties.
constexpr double kScansPerCellAfterSorting = 40;

template <typename T>
TableSolution exact_solution(const StoredLosses<T>& losses, Indexes cells) {
  cells.resize(losses.n_words());
  Values costs(losses.n_words());
  for (Index word = 0; word < losses.n_words(); ++word) {
    costs[word] = losses.row_loss(word, cells[word] / losses.n_columns()) +
                  losses.column_loss(word, cells[word] % losses.n_columns());
  }
  return {std::move(cells), costs.sum(), 0};
}

template <typename T>
std::optional<TableSolution> solve_by_sorting(const StoredLosses<T>& losses, const LossSummary& summary) {
  Index widest = -1;
  for (Index word = 0; word < losses.n_words(); ++word) {
    if (summary.n_allowed[word] < losses.n_cells()) continue;
    if (widest < 0 || summary.mean_excesses[word] > summary.mean_excesses[widest]) widest = word;
  }
  const auto sorted = widest < 0 ? std::nullopt : match_proportional_words(losses, widest);
  if (!sorted) return std::nullopt;

  TableRows<T> rows(losses, /*square=*/true);
  Hungarian hungarian(rows);
  hungarian.restart(sorted->prices);
  for (Index word = 0; word < losses.n_cells(); ++word) {
    if (sorted->cells[word] != SortedMatching::kUnmatched) hungarian.match(word, sorted->cells[word]);
  }
  const bool has_unmatched =
      std::count(sorted->cells.begin(), sorted->cells.end(), SortedMatching::kUnmatched) > 0;
  if (has_unmatched && losses.n_cells() > kLargestHungarianTable) return std::nullopt;
  if (!hungarian.solve(kScansPerCellAfterSorting * static_cast<double>(losses.n_cells())))
    return std::nullopt;
  return exact_solution(losses, hungarian.columns());
}

template <typename T>
std::optional<TableSolution> solve_from_auction(const StoredLosses<T>& losses, const LossSummary& summary,
                                                double tolerance, int n_threads) {
  EpsilonScaling scaling(losses, summary, n_threads);
  if (tolerance > 0 || losses.n_cells() > kLargestHungarianTable) return scaling.refine(tolerance);

  auto rough = scaling.refine(kHandOverTolerance);
  if (!rough || rough->gap == 0) return rough;
  if (scaling.is_precise()) {
    TableRows<T> rows(losses, /*square=*/true);
    Hungarian hungarian(rows);
    hungarian.restart(scaling.prices());
    if (hungarian.solve(kScansPerCell * static_cast<double>(losses.n_cells())))
      return exact_solution(losses, hungarian.columns());
  }
  // Wide ties make augmenting paths slow to find, but cost the auction nothing.
  return scaling.refine(0);
}

}  // namespace

template <typename T>
TableSolution assign_table(const StoredLosses<T>& losses, double tolerance, int n_threads) {
  if (losses.n_words() == 0) return {};
  const LossSummary summary(losses, n_threads);
  const auto n_words = static_cast<double>(losses.n_words());
  if (n_words * n_words * static_cast<double>(losses.n_cells()) > kSmallProblem &&
      summary.is_surely_feasible()) {
    if (auto solution = solve_by_sorting(losses, summary)) return std::move(*solution);
    if (auto solution = solve_from_auction(losses, summary, tolerance, n_threads))
      return std::move(*solution);
  }
  TableRows<T> rows(losses, /*square=*/false);
  Hungarian hungarian(rows);
  hungarian.solve();
  return exact_solution(losses, hungarian.columns());
}

template TableSolution assign_table(const StoredLosses<float>&, double, int);
template TableSolution assign_table(const StoredLosses<double>&, double, int);

TableSolution assign_table(const FactoredLosses& losses, double tolerance, Index memory, int n_threads) {
  const Index per_word = (losses.n_rows() + losses.n_columns()) * Index{sizeof(float)};
  if (losses.n_words() * per_word <= memory) {
    const Matrix<float> table = losses.tabulate(n_threads);
    const StoredLosses<float> stored(table.leftCols(losses.n_rows()), table.rightCols(losses.n_columns()));
    return assign_table(stored, tolerance, n_threads);
  }
  const LossSummary summary(losses, n_threads);
  if (!summary.forbids_cells) {
    if (auto solution = EpsilonScaling(losses, summary, n_threads).refine(tolerance))
      return std::move(*solution);
  }
  throw std::invalid_argument(
      "the losses are infinite, or span too many orders of magnitude; rescale the features");
}

}  // namespace lightkern
