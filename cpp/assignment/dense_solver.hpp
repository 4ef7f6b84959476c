#pragma once

#include "assignment/plain_hungarian.hpp"

namespace lightkern {

// The column of each row in a matching of least total cost. There must be no more rows than
// columns; +infinity forbids a pair.
Indexes assign_dense(ConstMatrixView<double> costs);

// A matrix of any shape, and room for its min(rows, columns) matched pairs.
struct DenseProblem {
  Eigen::Map<const Matrix<double>> costs;
  Index* rows;
  Index* columns;
};

// Solves one problem after another, in the same buffers.
class DenseSolver {
 public:
  // Writes the pairs in the order of their rows. A tall matrix, or one to maximise, is copied.
  void solve(const DenseProblem& problem, bool maximize);

  // As `assign_dense`. The result is valid until the next call.
  const Indexes& columns_of(const ConstMatrixView<double>& costs);

 private:
  const Indexes& solve_checked(const ConstMatrixView<double>& costs);

  PlainHungarian plain_;
  Matrix<double> copy_;
  Indexes column_of_tall_row_;
};

// Solves them side by side. An error says which problem it belongs to.
void solve_dense_problems(const std::vector<DenseProblem>& problems, bool maximize, int n_threads);

}  // namespace lightkern
