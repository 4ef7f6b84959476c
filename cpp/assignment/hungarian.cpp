#include "assignment/hungarian.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

constexpr Index kWorkOfSettling = 8;
// A row's first visits read all of it, however well its shortlist serves later.
constexpr Index kTrialScansPerRow = 8;

// Lowers each distance to (value + price) + offset, and returns the least of them. The innermost
// loop of the solver: Eigen's expressions would take two passes for it.
double relax_block(const double* values, const double* prices, double offset, double* distances,
                   Index width) {
  using Lanes = Eigen::Array<double, 8, 1>;
  constexpr Index kLanes = Lanes::SizeAtCompileTime;
  Lanes least = Lanes::Constant(kInfinity);
  Index k = 0;
  for (; k + kLanes <= width; k += kLanes) {
    const Lanes lowered =
        ((Lanes::Map(values + k) + Lanes::Map(prices + k)) + offset).min(Lanes::Map(distances + k));
    Lanes::Map(distances + k) = lowered;
    least = least.min(lowered);
  }
  double result = least.minCoeff();
  for (; k < width; ++k) {
    distances[k] = std::min(distances[k], (values[k] + prices[k]) + offset);
    result = std::min(result, distances[k]);
  }
  return result;
}

}  // namespace

Hungarian::Hungarian(CostRows& costs) : costs_(costs), shortlists_(costs), block_minima_(costs.n_blocks()) {
  restart(Values::Zero(costs.n_columns()));
}

void Hungarian::restart(const Values& prices) {
  prices_ = open_prices_ = prices;
  shortlists_ = Shortlists(costs_);
  column_of_row_.assign(costs_.n_rows(), kNone);
  row_of_column_.assign(costs_.n_columns(), kNone);
  free_columns_.resize(costs_.n_columns());
  std::iota(free_columns_.begin(), free_columns_.end(), 0);
}

void Hungarian::match(Index row, Index column) {
  column_of_row_[row] = column;
  row_of_column_[column] = row;
}

bool Hungarian::solve(double budget) {
  const auto is_taken = [&](Index column) { return row_of_column_[column] != kNone; };
  free_columns_.erase(std::remove_if(free_columns_.begin(), free_columns_.end(), is_taken),
                      free_columns_.end());
  work_ = 0;
  for (Index row = 0; row < costs_.n_rows(); ++row) {
    if (column_of_row_[row] == kNone) {
      if (static_cast<double>(work_) > budget * static_cast<double>(costs_.n_blocks())) {
        return false;
      }
      check_cancelled();
      search(row);
      augment();
    }
  }
  return true;
}

void Hungarian::solve_while_shortlists_pay() {
  Index n_visits = 0;
  for (Index row = 0; row < costs_.n_rows(); ++row) {
    check_cancelled();
    search(row);
    augment();
    n_visits += static_cast<Index>(visits_.size());
    const bool has_had_its_chance = n_row_scans_ > kTrialScansPerRow * costs_.n_rows();
    if (has_had_its_chance && 2 * n_row_scans_ > n_visits) return;
  }
}

// Dijkstra's algorithm from `root`, until it settles a free column.
void Hungarian::search(Index root) {
  distances_.setConstant(costs_.n_columns(), kInfinity);
  visits_.assign(1, {root, 0});
  settled_.clear();
  deferred_.clear();
  block_minima_.setConstant(kInfinity);
  for (;;) {
    relax_shortlist(visits_.back());
    while (!deferred_.empty() && deferred_.front().bound <= block_minima_.minCoeff()) {
      std::pop_heap(deferred_.begin(), deferred_.end());
      relax_row(deferred_.back().visit);
      deferred_.pop_back();
    }
    const Settled next = nearest(settled_.empty() ? kInfinity : settled_.back().distance);
    settled_.push_back(next);
    const Index row = row_of_column_[next.column];
    if (row == kNone) {
      return;
    }
    settle(next);
    const auto [block_cost, value] = costs_.entry(row, next.column);
    visits_.push_back({row, next.distance - (block_cost + value + prices_[next.column])});
  }
}

void Hungarian::settle(const Settled& next) {
  distances_[next.column] = open_prices_[next.column] = kInfinity;
  const Index block = next.column / costs_.block_width();
  const Index first = block * costs_.block_width();
  block_minima_[block] =
      distances_.segment(first, std::min(costs_.block_width(), costs_.n_columns() - first)).minCoeff();
  work_ += kWorkOfSettling;
}

void Hungarian::relax_shortlist(const Visit& visit) {
  const Shortlists::List& list = shortlists_.visit(visit.row);
  for (const auto& [column, cost] : list.candidates) {
    const double distance = (cost.value + open_prices_[column]) + (visit.offset + cost.block_cost);
    if (distance < distances_[column]) {
      distances_[column] = distance;
      double& minimum = block_minima_[column / costs_.block_width()];
      minimum = std::min(minimum, distance);
    }
  }
  if (list.threshold < kInfinity) {
    deferred_.push_back({list.threshold + visit.offset, visit});
    std::push_heap(deferred_.begin(), deferred_.end());
  }
}

void Hungarian::relax_row(const Visit& visit) {
  check_cancelled();
  const CostRows::Row row = costs_.row(visit.row);
  const Index width = costs_.block_width();
  for (Index block = 0; block < block_minima_.size(); ++block) {
    const Index first = block * width;
    block_minima_[block] = relax_block(row.values + (block * row.block_stride), &open_prices_[first],
                                       visit.offset + row.block_costs[block], &distances_[first],
                                       std::min(width, costs_.n_columns() - first));
  }
  work_ += block_minima_.size();
  ++n_row_scans_;
  shortlists_.renew(visit.row, row, prices_);
}

Hungarian::Settled Hungarian::nearest(double last_distance) const {
  Index block = 0;
  const double distance = block_minima_.minCoeff(&block);
  require(distance < kInfinity, "cost matrix is infeasible");
  // On a plateau of ties, a free column ends the search at once.
  if (distance <= last_distance) {
    for (const Index column : free_columns_) {
      if (distances_[column] == distance) {
        return {column, distance};
      }
    }
  }
  const Index first = block * costs_.block_width();
  const double* found = std::find(&distances_[first], &distances_[distances_.size() - 1], distance);
  return {found - distances_.data(), distance};
}

// The visit that gave a settled column its distance. Working this out for the few columns on the
// final path is cheaper than recording it for all of them in every scan.
Index Hungarian::predecessor(Index settled_index) const {
  const auto [column, distance] = settled_[settled_index];
  for (Index visit = 0; visit < settled_index; ++visit) {
    const auto [block_cost, value] = costs_.entry(visits_[visit].row, column);
    if ((value + prices_[column]) + (visits_[visit].offset + block_cost) <= distance) {
      return visit;
    }
  }
  return settled_index;
}

void Hungarian::augment() {
  const Settled sink = settled_.back();
  free_columns_.erase(std::lower_bound(free_columns_.begin(), free_columns_.end(), sink.column));
  for (auto index = static_cast<Index>(settled_.size()) - 1; index >= 0;) {
    const Index visit = predecessor(index);
    row_of_column_[settled_[index].column] = visits_[visit].row;
    column_of_row_[visits_[visit].row] = settled_[index].column;
    index = visit - 1;
  }
  for (const auto [column, distance] : settled_) {
    prices_[column] += sink.distance - distance;
    open_prices_[column] = prices_[column];
  }
}

}  // namespace lightkern
