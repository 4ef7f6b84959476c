#include "assignment/shortlists.hpp"

#include <algorithm>

namespace lightkern {
namespace {

constexpr Index kFewestBlocks = 8;
constexpr Index kBlocksSearched = 20;
constexpr Index kLongestList = 32;
constexpr Index kMostPatience = 32;

}  // namespace

Shortlists::Shortlists(const CostRows& costs)
    : block_width_(costs.block_width()), lists_(costs.n_rows()), block_minima_(costs.n_blocks()) {}

const Shortlists::List& Shortlists::visit(Index row) {
  ++lists_[row].n_visits;
  return lists_[row];
}

void Shortlists::renew(Index row, const CostRows::Row& costs, const Values& prices) {
  List& list = lists_[row];
  if (block_minima_.size() < kFewestBlocks || ++list.n_failures < list.patience) return;
  // Where lists go stale at once, as with wide ties, drawing them up would only slow the search.
  const bool paid = list.n_visits > list.n_failures + 1;
  list.patience = paid ? 1 : std::min(2 * list.patience, kMostPatience);
  list.n_visits = list.n_failures = 0;
  draw_up(list, costs, prices);
}

void Shortlists::draw_up(List& list, const CostRows::Row& costs, const Values& prices) {
  const auto width_of = [&](Index block) {
    return std::min(block_width_, prices.size() - (block * block_width_));
  };
  const auto values_of = [&](Index block) { return costs.values + (block * costs.block_stride); };
  for (Index block = 0; block < block_minima_.size(); ++block) {
    const Index width = width_of(block);
    block_minima_[block] =
        costs.block_costs[block] +
        (Values::Map(values_of(block), width) + prices.segment(block * block_width_, width)).minCoeff();
  }
  sorted_minima_ = block_minima_;
  double* cut = &sorted_minima_[std::min(kBlocksSearched, sorted_minima_.size() - 1)];
  std::nth_element(sorted_minima_.data(), cut, sorted_minima_.data() + sorted_minima_.size());
  double threshold = *cut;

  found_.clear();
  for (Index block = 0; block < block_minima_.size(); ++block) {
    if (block_minima_[block] >= threshold) continue;
    const Index first = block * block_width_;
    const double* values = values_of(block);
    const double* block_prices = &prices[first];
    const double block_cost = costs.block_costs[block];
    for (Index k = 0, width = width_of(block); k < width; ++k) {
      if (block_cost + (values[k] + block_prices[k]) < threshold)
        found_.push_back({first + k, {block_cost, values[k]}});
    }
  }
  if (static_cast<Index>(found_.size()) > kLongestList) {
    const auto total = [&](const Candidate& c) {
      return c.cost.block_cost + (c.cost.value + prices[c.column]);
    };
    std::nth_element(found_.begin(), found_.begin() + kLongestList, found_.end(),
                     [&](const Candidate& a, const Candidate& b) { return total(a) < total(b); });
    threshold = total(found_[kLongestList]);
    found_.resize(kLongestList);
  }
  list.candidates = found_;
  list.threshold = threshold;
}

}  // namespace lightkern
