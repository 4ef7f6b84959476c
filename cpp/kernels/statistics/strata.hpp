#pragma once

#include <vector>

#include "common/matrix.hpp"
#include "kernels/features/ordered_reduction.hpp"

namespace lightkern {

// Consecutive, non-empty groups of rows.
class Strata {
 public:
  // `starts` holds each stratum's first row, and then the number of rows.
  explicit Strata(std::vector<Index> starts);

  Index count() const { return static_cast<Index>(starts_.size()) - 1; }
  Index n_rows() const { return starts_.back(); }
  RowRange operator[](Index s) const { return {starts_[s], starts_[s + 1]}; }

 private:
  std::vector<Index> starts_;
};

// Subtracts each stratum's mean row in place. Returns the sums of |row|^2 and of |row|^4 after
// centring, one pair for each stratum.
Matrix<double> centre_strata(MatrixView<double> rows, const Strata& strata);

// Row s of `out` becomes the flattened scatter matrix, sum of row' row, of stratum s.
void stratum_scatters(ConstMatrixView<double> rows, const Strata& strata, MatrixView<double> out,
                      int n_threads);

}  // namespace lightkern
