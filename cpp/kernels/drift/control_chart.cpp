#include "kernels/drift/control_chart.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/split_mix.hpp"

namespace lightkern {
namespace {

using SignalRun = Eigen::Array<float, kSignalRun, 1>;

constexpr Index kWatchedBlockRows = 24;
constexpr Index kSimulatedRowsPerCheck = 1024;

EIGEN_ALWAYS_INLINE Eigen::Map<const SignalRun> run_at(const float* values) {
  return Eigen::Map<const SignalRun>(values);
}

// The rows of one simulated stream, as places in the reference.
class ResampledStream {
 public:
  ResampledStream(Index n_reference, Index block_rows, std::uint64_t seed)
      : n_reference_(n_reference),
        block_rows_(block_rows),
        seed_(seed),
        starts_(static_cast<std::size_t>(ceil_div(n_reference, block_rows))) {
    for (Index& start : starts_) start = static_cast<Index>(draw(static_cast<std::size_t>(n_reference)));
  }

  Index next() {
    if (n_left_ == 0) {
      // The resample is a circle of blocks, and a stretch may begin anywhere in it.
      block_ = draw(starts_.size());
      offset_ = block_rows_ > 1 ? static_cast<Index>(draw(static_cast<std::size_t>(block_rows_))) : 0;
      n_left_ = block_rows_;
    } else if (++offset_ == block_rows_) {
      block_ = (block_ + 1) % starts_.size();
      offset_ = 0;
    }
    --n_left_;
    const Index row = starts_[block_] + offset_;
    return row < n_reference_ ? row : row - n_reference_;
  }

 private:
  std::size_t draw(std::size_t count) { return split_mix(seed_, n_draws_++) % count; }

  Index n_reference_, block_rows_;
  std::uint64_t seed_, n_draws_ = 0;
  std::vector<Index> starts_;
  std::size_t block_ = 0;
  Index offset_ = 0, n_left_ = 0;
};

}  // namespace

ControlChart::ControlChart(Vector<float> means, Vector<float> rates, Matrix<float> upper, Matrix<float> lower)
    : means_(std::move(means)), rates_(std::move(rates)), upper_(std::move(upper)), lower_(std::move(lower)) {
  require(n_scales() > 0 && upper_.rows() == n_scales() && lower_.rows() == n_scales() &&
              lower_.cols() == upper_.cols(),
          "the chart needs upper and lower bounds for each rate");
  require(upper_.cols() % kSignalRun == 0 && width() > upper_.cols() &&
              (width() - upper_.cols()) % (2 * kSignalRun) == 0,
          "each part of the signals must be made of whole runs");
}

void ControlChart::advance(const float* signals, float* averages, float* scores) const {
  const Index n_bounded = upper_.cols();
  const Index n_angles = (width() - n_bounded) / 2;
  const float* means = means_.data();
  for (Index scale = 0; scale < n_scales(); ++scale) {
    const float rate = rates_[scale];
    float* own = averages + (scale * width());
    const auto moved = [=](Index at) -> SignalRun {
      SignalRun average =
          run_at(own + at) + rate * (run_at(signals + at) - run_at(means + at) - run_at(own + at));
      SignalRun::Map(own + at) = average;
      return average;
    };
    SignalRun sines = SignalRun::Zero();
    SignalRun cosines = SignalRun::Zero();
    for (Index at = 0; at < n_angles; at += kSignalRun) {
      sines += moved(at).square();
      cosines += moved(n_angles + at).square();
    }
    SignalRun shares = SignalRun::Zero();
    const float* upper = upper_.row(scale).data();
    const float* lower = lower_.row(scale).data();
    for (Index at = 0; at < n_bounded; at += kSignalRun) {
      const SignalRun average = moved((2 * n_angles) + at);
      shares = shares.max((average * run_at(upper + at)).max(average * run_at(lower + at)));
    }
    float* out = scores + (kScoresPerScale * scale);
    out[0] = std::sqrt(sines.sum());
    out[1] = std::sqrt(cosines.sum());
    out[2] = shares.maxCoeff();
  }
}

Watched watch_rows(const RowSignals& signals, const ControlChart& chart, const Vector<float>& limits,
                   float threshold, const ConstMatrixView<double>& numbers,
                   const ConstMatrixView<std::int32_t>& labels, Vector<float>& previous,
                   Matrix<float>& averages) {
  require(signals.width() == chart.width() && limits.size() == chart.n_scores() &&
              averages.rows() == chart.n_scales() && averages.cols() == chart.width() &&
              labels.rows() == numbers.rows(),
          "the signals, the limits and the averages must suit the chart");
  Matrix<float> block(std::min(kWatchedBlockRows, numbers.rows()), chart.width());
  Vector<float> scores(chart.n_scores());
  Vector<float> before_block;
  Watched watched;
  for (Index begin = 0; begin < numbers.rows(); begin += kWatchedBlockRows) {
    const auto map_first = [&](Index count) {
      signals.map(numbers.middleRows(begin, count), labels.middleRows(begin, count), previous,
                  block.topRows(count));
    };
    const Index n_rows = std::min(kWatchedBlockRows, numbers.rows() - begin);
    before_block = previous;
    map_first(n_rows);
    for (Index i = 0; i < n_rows; ++i) {
      chart.advance(block.row(i).data(), averages.data(), scores.data());
      watched = {begin + i + 1, 0};
      for (Index k = 0; k < scores.size(); ++k) {
        watched.statistic = std::max(watched.statistic, scores[k] / limits[k]);
      }
      if (watched.statistic > threshold) {
        // `previous` ran ahead to the block's end.
        previous = before_block;
        map_first(i + 1);
        return watched;
      }
    }
  }
  return watched;
}

Matrix<float> simulate_highest_scores(const ControlChart& chart, const ConstMatrixView<float>& reference,
                                      const StreamSimulation& simulation, int n_threads) {
  require(reference.cols() == chart.width() && simulation.n_streams >= 0 && simulation.block_rows > 0 &&
              simulation.block_rows <= reference.rows(),
          "the reference must suit the chart, and hold at least one block");
  Matrix<float> highest(simulation.n_streams, chart.n_scores());
  parallel_for(simulation.n_streams, n_threads, [&](Index stream, int) {
    ResampledStream rows(reference.rows(), simulation.block_rows,
                         split_mix(simulation.seed, static_cast<std::uint64_t>(stream)));
    Matrix<float> averages = Matrix<float>::Zero(chart.n_scales(), chart.width());
    Vector<float> scores(chart.n_scores());
    Vector<float> so_far = Vector<float>::Zero(chart.n_scores());
    for (Index step = 0; step < simulation.n_rows; ++step) {
      if (step % kSimulatedRowsPerCheck == 0) check_cancelled();
      chart.advance(reference.row(rows.next()).data(), averages.data(), scores.data());
      for (Index k = 0; k < scores.size(); ++k) so_far[k] = std::max(so_far[k], scores[k]);
    }
    highest.row(stream) = so_far.transpose();
  });
  return highest;
}

}  // namespace lightkern
