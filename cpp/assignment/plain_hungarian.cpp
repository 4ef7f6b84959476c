#include "assignment/plain_hungarian.hpp"

#include <algorithm>
#include <utility>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

namespace simd = Eigen::internal;
using Packet = simd::packet_traits<double>::type;
constexpr Index kPacketSize = simd::packet_traits<double>::size;

// A look for a cancellation reads the clock, which takes longer than a short row.
constexpr Index kWorkBetweenChecks = 1'000'000;

}  // namespace

const Indexes& PlainHungarian::solve(const ConstMatrixView<double>& costs) {
  reset(costs.rows(), costs.cols());
  match_remaining_rows(costs);
  return column_of_row_;
}

const Indexes& PlainHungarian::finish(const ConstMatrixView<double>& costs, const Values& prices,
                                      const Indexes& columns) {
  reset(costs.rows(), costs.cols());
  prices_ = open_prices_ = prices;
  column_of_row_ = columns;
  for (Index row = 0; row < costs.rows(); ++row) {
    if (columns[row] != kNone) row_of_column_[columns[row]] = row;
  }
  match_remaining_rows(costs);
  return column_of_row_;
}

void PlainHungarian::reset(Index n_rows, Index n_columns) {
  prices_.setZero(n_columns);
  open_prices_.setZero(n_columns);
  distances_.resize(n_columns);
  sources_.setZero(n_columns);
  column_of_row_.assign(n_rows, kNone);
  row_of_column_.assign(n_columns, kNone);
  settled_.reserve(n_rows);
}

void PlainHungarian::match_remaining_rows(const ConstMatrixView<double>& costs) {
  for (Index row = 0; row < costs.rows(); ++row) {
    if (column_of_row_[row] == kNone) augment(search(costs, row));
  }
}

// Dijkstra's algorithm from `root`. It returns the first free column that it reaches.
PlainHungarian::Settled PlainHungarian::search(const ConstMatrixView<double>& costs, Index root) {
  distances_.setConstant(kInfinity);
  settled_.clear();
  Index row = root;
  double offset = 0;
  for (;;) {
    const double distance = relax(costs.row(row).data(), row, offset);
    require(distance < kInfinity, "cost matrix is infeasible");
    // On a plateau of ties, a free column ends the search at once.
    const bool is_plateau = settled_.empty() || distance <= settled_.back().distance;
    const Index column = column_at(distance, is_plateau);
    row = row_of_column_[column];
    if (row == kNone) return {column, distance};
    settled_.push_back({column, distance});
    distances_[column] = open_prices_[column] = kInfinity;
    offset = distance - (costs(row, column) + prices_[column]);
  }
}

// Lowers each distance to (cost + price) + offset, and returns the least of them.
double PlainHungarian::relax(const double* costs, Index row, double offset) {
  const Index n_columns = distances_.size();
  unchecked_work_ += n_columns;
  if (unchecked_work_ > kWorkBetweenChecks) {
    unchecked_work_ = 0;
    check_cancelled();
  }
  const double* prices = open_prices_.data();
  double* distances = distances_.data();
  double* sources = sources_.data();
  const auto source = static_cast<double>(row);

  const Packet offset_lanes = simd::pset1<Packet>(offset);
  const Packet source_lanes = simd::pset1<Packet>(source);
  Packet least_lanes = simd::pset1<Packet>(kInfinity);
  Index k = 0;
  for (; k + kPacketSize <= n_columns; k += kPacketSize) {
    const Packet priced = simd::padd(simd::ploadu<Packet>(costs + k), simd::ploadu<Packet>(prices + k));
    const Packet offered = simd::padd(priced, offset_lanes);
    const Packet known = simd::ploadu<Packet>(distances + k);
    const Packet lowered = simd::pmin(offered, known);
    const Packet is_nearer = simd::pcmp_lt(offered, known);
    simd::pstoreu(sources + k, simd::pselect(is_nearer, source_lanes, simd::ploadu<Packet>(sources + k)));
    simd::pstoreu(distances + k, lowered);
    least_lanes = simd::pmin(least_lanes, lowered);
  }
  double least = simd::predux_min(least_lanes);
  for (; k < n_columns; ++k) {
    const double offered = (costs[k] + prices[k]) + offset;
    sources[k] = offered < distances[k] ? source : sources[k];
    distances[k] = std::min(distances[k], offered);
    least = std::min(least, distances[k]);
  }
  return least;
}

// The first column at that distance, or the first free one if that is preferred and there is one.
Index PlainHungarian::column_at(double distance, bool prefer_free) const {
  const Index n_columns = distances_.size();
  const Packet wanted = simd::pset1<Packet>(distance);
  Index first_found = kNone;
  for (Index start = 0; start < n_columns; start += kPacketSize) {
    const Index end = std::min(start + kPacketSize, n_columns);
    if (end - start == kPacketSize &&
        !simd::predux_any(simd::pcmp_eq(simd::ploadu<Packet>(&distances_[start]), wanted))) {
      continue;
    }
    for (Index column = start; column < end; ++column) {
      if (distances_[column] != distance) continue;
      if (!prefer_free || row_of_column_[column] == kNone) return column;
      if (first_found == kNone) first_found = column;
    }
  }
  return first_found;
}

void PlainHungarian::augment(const Settled& sink) {
  for (Index column = sink.column; column != kNone;) {
    const auto row = static_cast<Index>(sources_[column]);
    row_of_column_[column] = row;
    column = std::exchange(column_of_row_[row], column);
  }
  for (const auto [column, distance] : settled_) {
    prices_[column] += sink.distance - distance;
    open_prices_[column] = prices_[column];
  }
}

}  // namespace lightkern
