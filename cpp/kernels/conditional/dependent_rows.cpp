#include "kernels/conditional/dependent_rows.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

constexpr Index kDependentRowsAtOnce = 120;
// Filling a block reads the rest of the small groups at its two ends, which this keeps cheap.
constexpr Index kLargestSmallGroup = 24;

// Calls visit(first_row, block) for the design's rows from `begin` to `end`, a block at a time.
template <class Visit>
void for_each_design_block(const Design& design, Index begin, Index end, const Visit& visit) {
  Matrix<double> buffer(std::min(kDependentRowsAtOnce, end - begin), design.width());
  for (Index row = begin; row < end; row += kDependentRowsAtOnce) {
    check_cancelled();
    auto block = buffer.topRows(std::min(kDependentRowsAtOnce, end - row));
    design.fill(row, block);
    visit(row, block);
  }
}

// target += factor · source. Eigen would round the first few entries differently if they are not aligned.
void add_multiple(double* target, double factor, const double* source, Index size) {
  for (Index at = 0; at < size; ++at) target[at] += factor * source[at];
}

// loadings += QᵀΦ. Q has so few columns that a general product would cost more to set up than to run.
void add_loadings(ConstMatrixView<double> directions, ConstMatrixView<double> rows,
                  Matrix<double>& loadings) {
  for (Index row = 0; row < rows.rows(); ++row) {
    for (Index direction = 0; direction < directions.cols(); ++direction) {
      add_multiple(loadings.row(direction).data(), directions(row, direction), rows.row(row).data(),
                   rows.cols());
    }
  }
}

Index group_of_row(const GroupStarts& starts, Index row) {
  return std::upper_bound(starts.begin(), starts.end(), row) - starts.begin() - 1;
}

// Returns the number of groups.
Index require_groups(const GroupStarts& starts, Index n_rows) {
  require(!starts.empty() && starts.front() == 0 && starts.back() == n_rows &&
              std::adjacent_find(starts.begin(), starts.end(), std::greater_equal<>()) == starts.end(),
          "the groups' starts must rise from 0 to the number of rows");
  return static_cast<Index>(starts.size()) - 1;
}

void require_depths(const Eigen::Ref<const Vector<std::int32_t>>& depths, Index n_rows) {
  require(depths.size() == n_rows, "there must be one depth for each row");
  for (Index row = 0; row < n_rows; ++row) {
    const Index deepest = row == 0 ? 0 : Index{depths[row - 1]} + 1;
    require(depths[row] >= 0 && depths[row] <= deepest, "a depth reaches back over a gap");
  }
}

}  // namespace

FilteredRegressors::FilteredRegressors(Design design, Vector<std::int32_t> depths, Matrix<double> filters)
    : design_(std::move(design)), depths_(std::move(depths)), filters_(std::move(filters)) {
  require_depths(depths_, design_.n_rows());
  require(filters_.rows() == filters_.cols() && (depths_.cast<Index>().array() < filters_.rows()).all(),
          "there must be a filter for each depth");
}

void FilteredRegressors::fill(Index first_row, MatrixView<double> out) const {
  const Index n_earlier = depths_[first_row];
  Matrix<double> rows(n_earlier + out.rows(), width());
  design_.fill(first_row - n_earlier, rows);
  for (Index row = 0; row < out.rows(); ++row) {
    const Index depth = depths_[first_row + row];
    out.row(row) = filters_(depth, 0) * rows.row(n_earlier + row);
    for (Index lag = 1; lag <= depth; ++lag) {
      add_multiple(out.row(row).data(), filters_(depth, lag), rows.row(n_earlier + row - lag).data(),
                   out.cols());
    }
  }
}

WithinGroupRegressors::WithinGroupRegressors(Design design, GroupStarts starts, Matrix<double> directions,
                                             int n_threads)
    : design_(std::move(design)), starts_(std::move(starts)), directions_(std::move(directions)) {
  require(directions_.rows() == design_.n_rows(), "the directions must have the design's rows");
  const Index n_groups = require_groups(starts_, design_.n_rows());
  for (Index group = 0; group < n_groups; ++group) {
    if (is_large(group)) large_groups_.push_back(group);
  }
  large_loadings_.resize(large_groups_.size());
  parallel_for(static_cast<Index>(large_groups_.size()), n_threads, [&](Index task, int /*worker*/) {
    const Index group = large_groups_[task];
    Matrix<double>& loadings = large_loadings_[task];
    loadings.setZero(directions_.cols(), design_.width());
    for_each_design_block(design_, starts_[group], starts_[group + 1], [&](Index row, const auto& block) {
      add_loadings(directions_.middleRows(row, block.rows()), block, loadings);
    });
  });
}

bool WithinGroupRegressors::is_large(Index group) const {
  return starts_[group + 1] - starts_[group] > kLargestSmallGroup;
}

void WithinGroupRegressors::fill(Index first_row, MatrixView<double> out) const {
  const Index end_row = first_row + out.rows();
  const Index first_group = group_of_row(starts_, first_row);
  const Index last_group = group_of_row(starts_, end_row - 1);
  const Index begin = is_large(first_group) ? first_row : starts_[first_group];
  const Index end = is_large(last_group) ? end_row : starts_[last_group + 1];
  Matrix<double> rows(end - begin, width());
  design_.fill(begin, rows);
  out = rows.middleRows(first_row - begin, out.rows());

  Matrix<double> loadings(directions_.cols(), width());
  for (Index group = first_group; group <= last_group; ++group) {
    const Index start = starts_[group];
    const Index size = starts_[group + 1] - starts_[group];
    if (is_large(group)) {
      const auto found = std::lower_bound(large_groups_.begin(), large_groups_.end(), group);
      loadings = large_loadings_[found - large_groups_.begin()];
    } else {
      loadings.setZero();
      add_loadings(directions_.middleRows(start, size), rows.middleRows(start - begin, size), loadings);
    }
    for (Index row = std::max(start, first_row); row < std::min(start + size, end_row); ++row) {
      for (Index direction = 0; direction < directions_.cols(); ++direction) {
        add_multiple(out.row(row - first_row).data(), -directions_(row, direction),
                     loadings.row(direction).data(), out.cols());
      }
    }
  }
}

void group_sums(const Design& design, const GroupStarts& starts, MatrixView<double> out, int n_threads) {
  const Index n_groups = require_groups(starts, design.n_rows());
  require(out.rows() == n_groups && out.cols() == design.width(), "the output has the wrong shape");
  constexpr Index kGroupsPerTask = 64;
  out.setZero();
  parallel_for(ceil_div(n_groups, kGroupsPerTask), n_threads, [&](Index task, int /*worker*/) {
    Index group = task * kGroupsPerTask;
    const Index end = starts[std::min(group + kGroupsPerTask, n_groups)];
    for_each_design_block(design, starts[group], end, [&](Index first_row, const auto& block) {
      for (Index row = 0; row < block.rows(); ++row) {
        if (first_row + row == starts[group + 1]) ++group;
        out.row(group) += block.row(row);
      }
    });
  });
}

Vector<double> partial_autocorrelations(ConstMatrixView<double> series,
                                        const Eigen::Ref<const Vector<std::int32_t>>& depths, Index max_lag) {
  require_depths(depths, series.rows());
  require(max_lag >= 0, "the largest lag must not be negative");
  // The errors of predicting each value from the values before it, and the earliest from those after it.
  std::vector<double> forward;
  std::vector<Index> depth;
  for (Index column = 0; column < series.cols(); ++column) {
    for (Index row = 0; row < series.rows(); ++row) {
      forward.push_back(series(row, column));
      depth.push_back(depths[row]);
    }
  }
  std::vector<double> backward = forward;
  const auto n_values = static_cast<Index>(forward.size());

  Vector<double> correlations = Vector<double>::Zero(max_lag);
  for (Index lag = 1; lag <= max_lag; ++lag) {
    check_cancelled();
    double products = 0.0;
    double squares = 0.0;
    for (Index at = 1; at < n_values; ++at) {
      if (depth[at] < lag) continue;
      products += forward[at] * backward[at - 1];
      squares += (forward[at] * forward[at]) + (backward[at - 1] * backward[at - 1]);
    }
    if (squares <= 0.0) break;
    const double correlation = 2.0 * products / squares;
    correlations[lag - 1] = correlation;
    for (Index at = n_values - 1; at > 0; --at) {
      if (depth[at] < lag) continue;
      backward[at] = backward[at - 1] - (correlation * forward[at]);
      forward[at] -= correlation * backward[at - 1];
    }
  }
  return correlations;
}

}  // namespace lightkern
