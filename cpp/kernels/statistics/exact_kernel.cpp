#include "kernels/statistics/exact_kernel.hpp"

#include <array>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

constexpr Index kLanes = ExactKernel::kAlignment;
constexpr Index kRowsAtOnce = 4;
// exp(-700) is still a normal double; the cap also keeps an infinite distance from making a NaN.
constexpr double kLargestExponent = 700;

using Lanes = Eigen::Array<double, kLanes, 1>;

// Sums term(x_ik - x_jk) over k directly: expanding the square into products would cancel
// catastrophically beside one wild value.
template <class Term>
void sum_over_coordinates(const Matrix<double>& groups, RowRange rows, RowRange columns, Matrix<double>& tile,
                          const Term& term) {
  for (Index j = columns.begin; j < columns.end; j += kLanes) {
    const double* right = groups.data() + (j / kLanes * groups.cols());
    for (Index i = rows.begin; i < rows.end; i += kRowsAtOnce) {
      const double* left = groups.data() + (i / kLanes * groups.cols()) + (i % kLanes);
      std::array<Lanes, kRowsAtOnce> sums;
      sums.fill(Lanes::Zero());
      for (Index k = 0; k < groups.cols(); k += kLanes) {
        const Lanes others = Eigen::Map<const Lanes>(right + k);
        for (Index r = 0; r < kRowsAtOnce; ++r) sums[r] += term(left[k + r], others);
      }
      for (Index r = 0; r < kRowsAtOnce; ++r) {
        Eigen::Map<Lanes>(&tile(i - rows.begin + r, j - columns.begin)) = sums[r];
      }
    }
    check_cancelled();
  }
}

// Turns distances (squared, except for the Laplacian) into kernel values. The Matern length scale
// is 1 / sqrt(2 gamma), so its argument is s = sqrt(4 nu gamma) times the distance.
void apply_profile(KernelKind kind, double gamma, Eigen::Map<Eigen::ArrayXd> s) {
  switch (kind) {
    case KernelKind::gaussian:
    case KernelKind::laplacian:
      s = (-(gamma * s).min(kLargestExponent)).exp();
      break;
    case KernelKind::matern_1_2:
      s = (-(2 * gamma * s).sqrt().min(kLargestExponent)).exp();
      break;
    case KernelKind::matern_3_2:
      s = (6 * gamma * s).sqrt().min(kLargestExponent);
      s = (1 + s) * (-s).exp();
      break;
    case KernelKind::matern_5_2:
      s = (10 * gamma * s).sqrt().min(kLargestExponent);
      s = (1 + s + s.square() / 3) * (-s).exp();
      break;
    case KernelKind::linear:
      return;
  }
  s -= 1;
}

}  // namespace

ExactKernel::ExactKernel(ConstMatrixView<double> points, KernelKind kind, double gamma)
    : size_(points.rows()),
      n_inputs_(points.cols()),
      kind_(kind),
      gamma_(gamma),
      groups_(Matrix<double>::Zero(ceil_div(size_, kLanes), n_inputs_ * kLanes)) {
  require(gamma > 0, "gamma must be positive");
  for (Index i = 0; i < size_; ++i) {
    for (Index k = 0; k < n_inputs_; ++k) groups_(i / kLanes, (k * kLanes) + (i % kLanes)) = points(i, k);
  }
}

void ExactKernel::fill_tile(RowRange rows, RowRange columns, Matrix<double>& tile) const {
  require(rows.begin % kLanes == 0 && columns.begin % kLanes == 0 && rows.end <= size_ &&
              columns.end <= size_ && tile.rows() >= ceil_div(rows.size(), kLanes) * kLanes &&
              tile.cols() >= ceil_div(columns.size(), kLanes) * kLanes,
          "the tile is misaligned or out of range");
  if (kind_ == KernelKind::linear) {
    sum_over_coordinates(groups_, rows, columns, tile,
                         [](double a, const Lanes& b) -> Lanes { return a * b; });
  } else if (kind_ == KernelKind::laplacian) {
    sum_over_coordinates(groups_, rows, columns, tile,
                         [](double a, const Lanes& b) -> Lanes { return (a - b).abs(); });
  } else {
    sum_over_coordinates(groups_, rows, columns, tile,
                         [](double a, const Lanes& b) -> Lanes { return (a - b).square(); });
  }
  for (Index i = 0; i < rows.size(); ++i) {
    // Whole groups, so that equal distances take the same vector path and give equal values.
    apply_profile(kind_, gamma_, {&tile(i, 0), ceil_div(columns.size(), kLanes) * kLanes});
  }
}

}  // namespace lightkern
