#include "assignment/dense_solver.hpp"

#include "assignment/hungarian.hpp"
#include "common/cancellation.hpp"

namespace lightkern {
namespace {

// Sums of larger costs could overflow.
constexpr double kLargestCost = 0x1p960;
constexpr double kShrink = 0x1p-64;

// Refuses NaN and -infinity, and says whether a finite cost is above kLargestCost in size.
bool has_huge_costs(ConstMatrixView<double> costs) {
  bool found = false;
  for (Index index = 0; index < costs.rows(); ++index) {
    check_cancelled();
    const auto row = costs.row(index).array();
    if (row.abs().sum() <= kLargestCost) continue;
    require((row > -kInfinity).all(),
            "matrix contains invalid numeric entries: NaN, or -inf (+inf with maximize=True); "
            "to forbid a pair, use +inf (-inf with maximize=True)");
    found = found || (row.abs() > kLargestCost && row < kInfinity).any();
  }
  return found;
}

}  // namespace

Indexes assign_dense(ConstMatrixView<double> costs) {
  require(costs.rows() <= costs.cols(), "the cost matrix has more rows than columns");
  if (has_huge_costs(costs)) return assign_dense(costs * kShrink);
  DenseRows rows(costs);
  Hungarian hungarian(rows);
  hungarian.solve();
  return hungarian.columns();
}

}  // namespace lightkern
