#include "kernels/features/distances.hpp"

#include <algorithm>
#include <vector>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

constexpr Index kSampleStride = 61, kScanBlock = 512;
constexpr int kMostPartitions = 30, kFewestPartitioned = 16;
constexpr double kLeastPositive = std::numeric_limits<double>::denorm_min();

// Moves the values for which `goes_first` holds to the front, with no branch that depends on them.
template <class Predicate>
double* partition_without_branches(double* begin, const double* end, const Predicate& goes_first) {
  double* boundary = begin;
  for (double* at = begin; at != end; ++at) {
    const double value = *at;
    *at = *boundary;
    *boundary = value;
    boundary += goes_first(value) ? 1 : 0;
  }
  return boundary;
}

// Quickselect. std::nth_element, which mispredicts every other branch, takes over if the pivots are unlucky.
double value_of_rank(std::vector<double>& values, Index rank) {
  double *begin = values.data(), *end = begin + values.size(), *const wanted = begin + rank;
  for (int round = 0; round < kMostPartitions && end - begin > kFewestPartitioned; ++round) {
    const auto [low, high] = std::minmax(*begin, end[-1]);
    const double pivot = std::clamp(begin[(end - begin) / 2], low, high);
    double* const ties =
        partition_without_branches(begin, end, [pivot](double value) { return value < pivot; });
    if (ties != begin) {
      (wanted < ties ? end : begin) = ties;
      continue;
    }
    begin = partition_without_branches(begin, end, [pivot](double value) { return value <= pivot; });
    if (wanted < begin) return pivot;
  }
  std::nth_element(begin, wanted, end);
  return *wanted;
}

// Two bounds that almost always enclose the median, and few other values.
std::pair<double, double> bracket_median(const Eigen::Ref<const Vector<double>>& values) {
  std::vector<double> sample;
  for (Index index = 0; index < values.size(); index += kSampleStride) {
    if (values[index] > 0) sample.push_back(values[index]);
  }
  const auto size = static_cast<Index>(sample.size());
  const auto margin = static_cast<Index>(2 * std::sqrt(size));  // four standard deviations of its rank
  if (size / 2 + margin >= size) return {kLeastPositive, kInfinity};
  return {value_of_rank(sample, size / 2 - margin), value_of_rank(sample, size / 2 + margin)};
}

}  // namespace

void add_pair_distances(const ConstMatrixView<double>& points, bool is_l1,
                        Eigen::Ref<Vector<double>> distances) {
  const Index n = points.rows();
  require(distances.size() == n * (n - 1) / 2, "there must be one distance for each pair of rows");
  const Matrix<double> columns = points.transpose();
  for (Index row = 0, first = 0; row + 1 < n; first += n - ++row) {
    check_cancelled();
    auto sums = distances.segment(first, n - row - 1).transpose().array();
    for (Index column = 0; column < columns.rows(); ++column) {
      const auto differences = columns.row(column).tail(sums.size()).array() - columns(column, row);
      if (is_l1) {
        sums += differences.abs();
      } else {
        sums += differences.square();
      }
    }
  }
}

std::optional<std::pair<double, double>> positive_medians(const Eigen::Ref<const Vector<double>>& values) {
  for (auto [low, high] = bracket_median(values);; low = kLeastPositive, high = kInfinity) {
    std::vector<double> inside;
    Index n_positive = 0, n_reaching = 0;
    for (Index first = 0; first < values.size(); first += kScanBlock) {
      // No branch depends on a value, as it would be mispredicted half of the time.
      double kept[kScanBlock];
      Index n_kept = 0;
      for (const double value : values.segment(first, std::min(kScanBlock, values.size() - first))) {
        const Index reaches = value >= low ? 1 : 0, exceeds = value > high ? 1 : 0;
        n_positive += value > 0 ? 1 : 0;
        n_reaching += reaches;
        kept[n_kept] = value;
        n_kept += reaches - exceeds;
      }
      inside.insert(inside.end(), kept, kept + n_kept);
    }
    if (n_positive == 0) return std::nullopt;
    const Index n_below = n_positive - n_reaching;
    const Index lower = (n_positive - 1) / 2 - n_below, upper = n_positive / 2 - n_below;
    if (lower >= 0 && upper < static_cast<Index>(inside.size())) {
      const double median = value_of_rank(inside, lower);  // which leaves only larger values after it
      return std::pair(median,
                       upper == lower ? median : *std::min_element(inside.begin() + upper, inside.end()));
    }
  }
}

}  // namespace lightkern
