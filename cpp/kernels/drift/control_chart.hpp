// Exponentially weighted averages of a stream's signals, at several time scales, against a reference.
#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "kernels/drift/row_signals.hpp"

namespace lightkern {

// Each time scale has three scores: the norm of the sines' averages, that of the cosines', and the
// largest average of a single column's signal, as a share of its bound.
inline constexpr Index kScoresPerScale = 3;

// The averages belong to the caller: one row for each time scale, zero at the start.
class ControlChart {
 public:
  // `rates` are the newest row's weights. `upper` and `lower` hold the reciprocal bounds of the single
  // columns' signals, a row for each rate; those of `lower` are negative.
  ControlChart(Vector<float> means, Vector<float> rates, Matrix<float> upper, Matrix<float> lower);

  Index width() const { return means_.size(); }
  Index n_scales() const { return rates_.size(); }
  Index n_scores() const { return kScoresPerScale * n_scales(); }

  // Takes one row into the averages, and writes the scores.
  void advance(const float* signals, float* averages, float* scores) const;

 private:
  Vector<float> means_, rates_;
  Matrix<float> upper_, lower_;
};

struct Watched {
  Index n_rows = 0;     // that were taken in
  float statistic = 0;  // after the last of them: the largest score, as a share of its limit
};

// Takes in rows until they end, or until just after one whose statistic exceeds `threshold`.
Watched watch_rows(const RowSignals& signals, const ControlChart& chart, const Vector<float>& limits,
                   float threshold, const ConstMatrixView<double>& numbers,
                   const ConstMatrixView<std::int32_t>& labels, Vector<float>& previous,
                   Matrix<float>& averages);

struct StreamSimulation {
  Index n_streams = 0;
  Index n_rows = 0;      // in each stream
  Index block_rows = 1;  // consecutive rows of the reference that are drawn together
  std::uint64_t seed = 0;
};

// The highest value of each score in each of many streams without drift, a row for each stream.
// A stream draws from its own resample of the reference's signals. That resample misses the chart's
// means by as much as the true distribution does, so the reference's sampling error counts.
Matrix<float> simulate_highest_scores(const ControlChart& chart, const ConstMatrixView<float>& reference,
                                      const StreamSimulation& simulation, int n_threads);

}  // namespace lightkern
