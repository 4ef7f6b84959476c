#pragma once

#include "common/matrix.hpp"
#include "kernels/statistics/exact_kernel.hpp"

namespace lightkern {

// Of a centred kernel matrix HKH.
struct KernelTraces {
  double trace;
  double square;           // sum of its squared entries
  double diagonal_square;  // sum of its squared diagonal entries
  Vector<double> diagonal;
};

struct ExactTraces {
  double cross;  // tr(KHLH)
  KernelTraces x;
  KernelTraces y;
};

// O(n^2) time and O(n) memory: no kernel matrix is held.
ExactTraces exact_traces(const ExactKernel& x, const ExactKernel& y, int n_threads);

// Writes the whole n x n kernel matrix, which a permutation test needs.
void fill_kernel_matrix(const ExactKernel& kernel, MatrixView<double> out, int n_threads);

}  // namespace lightkern
