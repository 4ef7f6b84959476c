#include "assignment/dense_solver.hpp"

#include <algorithm>
#include <numeric>

#include "assignment/hungarian.hpp"
#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

// Sums of larger costs could overflow.
constexpr double kLargestCost = 0x1p960;
constexpr double kShrink = 0x1p-64;

// A shortlist costs a few scans of its row. It earns them back only if the row is long, and has enough
// rivals to be visited again.
constexpr Index kFewestRowsForShortlists = 64;
constexpr Index kFewestColumnsForShortlists = 512;

// Several for each thread, as problems differ in how long they take.
constexpr Index kTasksPerThread = 16;

constexpr Index kCostsCheckedAtOnce = 65'536;

// Refuses NaN and -infinity, and says whether a finite cost is above kLargestCost in size.
bool has_huge_costs(const ConstMatrixView<double>& costs) {
  const Index step = 1 + (kCostsCheckedAtOnce / (1 + costs.cols()));
  bool found = false;
  for (Index first = 0; first < costs.rows(); first += step) {
    if (first > 0) check_cancelled();
    const auto block = costs.middleRows(first, std::min(step, costs.rows() - first)).array();
    if (block.abs().sum() <= kLargestCost) continue;
    require((block > -kInfinity).all(),
            "matrix contains invalid numeric entries: NaN, or -inf (+inf with maximize=True); "
            "to forbid a pair, use +inf (-inf with maximize=True)");
    found = found || (block.abs() > kLargestCost && block < kInfinity).any();
  }
  return found;
}

}  // namespace

Indexes assign_dense(ConstMatrixView<double> costs) {
  require(costs.rows() <= costs.cols(), "the cost matrix has more rows than columns");
  return DenseSolver().columns_of(costs);
}

const Indexes& DenseSolver::columns_of(const ConstMatrixView<double>& costs) {
  return has_huge_costs(costs) ? solve_checked(costs * kShrink) : solve_checked(costs);
}

const Indexes& DenseSolver::solve_checked(const ConstMatrixView<double>& costs) {
  if (costs.rows() < kFewestRowsForShortlists || costs.cols() < kFewestColumnsForShortlists) {
    return plain_.solve(costs);
  }
  DenseRows rows(costs);
  Hungarian hungarian(rows);
  hungarian.solve_while_shortlists_pay();
  return plain_.finish(costs, hungarian.prices(), hungarian.columns());
}

void DenseSolver::solve(const DenseProblem& problem, bool maximize) {
  const auto& [costs, rows, columns] = problem;
  if (costs.rows() <= costs.cols()) {
    if (maximize) copy_ = -costs;
    const Indexes& matched = maximize ? columns_of(copy_) : columns_of(costs);
    std::iota(rows, rows + costs.rows(), 0);
    std::copy(matched.begin(), matched.end(), columns);
    return;
  }
  copy_ = (maximize ? -1.0 : 1.0) * costs.transpose();
  const Indexes& row_of_column = columns_of(copy_);
  column_of_tall_row_.resize(costs.rows());
  for (Index column = 0; column < costs.cols(); ++column) column_of_tall_row_[row_of_column[column]] = column;
  std::copy(row_of_column.begin(), row_of_column.end(), rows);
  std::sort(rows, rows + costs.cols());
  std::transform(rows, rows + costs.cols(), columns, [&](Index row) { return column_of_tall_row_[row]; });
}

void solve_dense_problems(const std::vector<DenseProblem>& problems, bool maximize, int n_threads) {
  const auto n_problems = static_cast<Index>(problems.size());
  const Index n_tasks = std::min(n_problems, kTasksPerThread * n_threads);
  parallel_for(n_tasks, n_threads, [&](Index task, int) {
    DenseSolver solver;
    for (Index index = task * n_problems / n_tasks; index < (task + 1) * n_problems / n_tasks; ++index) {
      check_cancelled();
      try {
        solver.solve(problems[index], maximize);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument("costs[" + std::to_string(index) + "]: " + error.what());
      }
    }
  });
}

}  // namespace lightkern
