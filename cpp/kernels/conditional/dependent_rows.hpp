#pragma once

#include <cstdint>
#include <vector>

#include "common/matrix.hpp"
#include "kernels/conditional/regressors.hpp"

// Linear maps over the rows of a design, for rows that come in time order or in groups. Least squares
// on a mapped design and mapped targets is generalised least squares, or a fit with fixed effects.

namespace lightkern {

// Group g holds the rows from starts[g] up to starts[g + 1]. None is empty.
using GroupStarts = std::vector<Index>;

// Row t becomes Σₖ filters(d, k) · row(t − k), where d = depths[t] counts the rows just before it that
// may be used. After a gap in time the depth starts again from 0.
class FilteredRegressors final : public Regressors {
 public:
  FilteredRegressors(Design design, Vector<std::int32_t> depths, Matrix<double> filters);
  Index n_rows() const override { return design_.n_rows(); }
  Index width() const override { return design_.width(); }
  void fill(Index first_row, MatrixView<double> out) const override;

 private:
  Design design_;
  Vector<std::int32_t> depths_;
  Matrix<double> filters_;
};

// Each group's rows Φ become Φ − QQᵀΦ, with Q its rows of `directions`. Orthonormal directions are
// projected out, and shorter ones are shrunk.
class WithinGroupRegressors final : public Regressors {
 public:
  WithinGroupRegressors(Design design, GroupStarts starts, Matrix<double> directions, int n_threads);
  Index n_rows() const override { return design_.n_rows(); }
  Index width() const override { return design_.width(); }
  void fill(Index first_row, MatrixView<double> out) const override;

 private:
  bool is_large(Index group) const;

  Design design_;
  GroupStarts starts_;
  Matrix<double> directions_;
  // QᵀΦ of the large groups, in the order of `large_groups_`. A small group's is worked out when needed.
  std::vector<Index> large_groups_;
  std::vector<Matrix<double>> large_loadings_;
};

// Writes the sum of each group's rows into a row of `out`.
void group_sums(const Design& design, const GroupStarts& starts, MatrixView<double> out, int n_threads);

// Burg's estimates of the partial autocorrelations at lags 1 to `max_lag`, pooled over the columns.
// `depths` are as for FilteredRegressors. A lag that no pair of rows spans gets 0.
Vector<double> partial_autocorrelations(ConstMatrixView<double> series,
                                        const Eigen::Ref<const Vector<std::int32_t>>& depths, Index max_lag);

}  // namespace lightkern
