// A long series is shifted only by multiples of a stride. It then falls into `stride` interleaved
// series, its phases, whose cross-correlations add up. Their spectra are multiplied and summed, so
// that each pair of columns needs one short inverse transform, however many rows there are.
#include "kernels/statistics/shifts.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "common/cancellation.hpp"
#include "kernels/features/feature_map.hpp"
#include "kernels/features/ordered_reduction.hpp"

namespace lightkern {
namespace {

// This many phases of a dozen columns fill about half of an L2 cache.
constexpr Index kPhasesAtOnce = 8;
constexpr Index kPhasesPerChunk = 16 * kPhasesAtOnce;

// Radix-2 Fourier transforms down all columns of a complex matrix, each of whose rows holds its real
// parts and then its imaginary parts. The frequencies come in bit-reversed order, which `inverse` expects.
class ColumnTransform {
 public:
  explicit ColumnTransform(Index least_length) {
    while (length_ < least_length) length_ *= 2;
    const Index half = length_ / 2;
    const Eigen::ArrayXd angles = Eigen::ArrayXd::LinSpaced(half, 0, static_cast<double>(half - 1)) *
                                  (kRadiansPerTurn / static_cast<double>(length_));
    cosines_ = angles.cos();
    sines_ = angles.sin();
  }

  Index length() const { return length_; }

  // Decimation in frequency. The recursion keeps the short transforms in the cache.
  void forward(MatrixView<double> rows) const {  // NOLINT(misc-no-recursion)
    const Index half = rows.rows() / 2;
    if (half == 0) return;
    for_each_butterfly(rows, [](double& re, double& im, double& re2, double& im2, double cos, double sin) {
      const double re_step = re - re2;
      const double im_step = im - im2;
      re += re2;
      im += im2;
      re2 = (re_step * cos) + (im_step * sin);
      im2 = (im_step * cos) - (re_step * sin);
    });
    forward(rows.topRows(half));
    forward(rows.bottomRows(half));
  }

  // Undoes `forward`, but for a factor of the length.
  void inverse(MatrixView<double> rows) const {  // NOLINT(misc-no-recursion)
    const Index half = rows.rows() / 2;
    if (half == 0) return;
    inverse(rows.topRows(half));
    inverse(rows.bottomRows(half));
    for_each_butterfly(rows, [](double& re, double& im, double& re2, double& im2, double cos, double sin) {
      const double re_turned = (re2 * cos) - (im2 * sin);
      const double im_turned = (im2 * cos) + (re2 * sin);
      re2 = re - re_turned;
      im2 = im - im_turned;
      re += re_turned;
      im += im_turned;
    });
  }

 private:
  template <class Butterfly>
  void for_each_butterfly(MatrixView<double> rows, const Butterfly& butterfly) const {
    const Index half = rows.rows() / 2;
    const Index width = rows.cols() / 2;
    const Index step = length_ / rows.rows();
    for (Index k = 0; k < half; ++k) {
      double* __restrict re = &rows(k, 0);
      double* __restrict im = &rows(k, width);
      double* __restrict re2 = &rows(k + half, 0);
      double* __restrict im2 = &rows(k + half, width);
      const double cos = cosines_[k * step];
      const double sin = sines_[k * step];
      for (Index j = 0; j < width; ++j) butterfly(re[j], im[j], re2[j], im2[j], cos, sin);
    }
  }

  Index length_ = 2;
  Eigen::ArrayXd cosines_, sines_;
};

// Transforms some phases of a series. Half of them serve as imaginary parts: the real part of the
// complex cross-correlation is then the sum over both halves.
void transform_phases(ConstMatrixView<double> series, Index stride, RowRange phases,
                      const ColumnTransform& transform, Matrix<double>& spectra) {
  spectra.setZero(transform.length(), 2 * ceil_div(phases.size(), 2) * series.cols());
  for (Index k = 0; k * stride < series.rows(); ++k) {
    const Index first = (k * stride) + phases.begin;
    for (Index i = 0; i < std::min(phases.size(), series.rows() - first); ++i) {
      spectra.row(k).segment(i * series.cols(), series.cols()) = series.row(first + i);
    }
  }
  transform.forward(spectra);
}

// Adds conj(a)' b at each frequency, over the phases. `a` has p columns for each phase.
void add_cross_spectra(const Matrix<double>& a, const Matrix<double>& b, Index p, Matrix<double>& sums) {
  const Index n_pairs = a.cols() / (2 * p);
  const Index q = b.cols() / (2 * n_pairs);
  for (Index frequency = 0; frequency < a.rows(); ++frequency) {
    for (Index pair = 0; pair < n_pairs; ++pair) {
      const double* __restrict b_re = &b(frequency, pair * q);
      const double* __restrict b_im = &b(frequency, (n_pairs + pair) * q);
      for (Index i = 0; i < p; ++i) {
        const double a_re = a(frequency, (pair * p) + i);
        const double a_im = a(frequency, ((n_pairs + pair) * p) + i);
        double* __restrict re = &sums(frequency, i * q);
        double* __restrict im = &sums(frequency, (p + i) * q);
        for (Index j = 0; j < q; ++j) {
          re[j] += (a_re * b_re[j]) + (a_im * b_im[j]);
          im[j] += (a_re * b_im[j]) - (a_im * b_re[j]);
        }
      }
    }
  }
}

// Returns the cross products at the shifts 0, stride, ..., in a circle of n_steps strides.
Matrix<double> circular_products(ConstMatrixView<double> a, ConstMatrixView<double> b, Index stride,
                                 Index n_steps, int n_threads) {
  // Twice the length keeps shifts forwards and backwards apart, whatever the number of steps.
  const ColumnTransform transform(2 * n_steps);
  const Index width = a.cols() * b.cols();
  Matrix<double> total = Matrix<double>::Zero(transform.length(), 2 * width);
  reduce_in_order<Matrix<double>>(
      stride, kPhasesPerChunk, total.size() * Index{sizeof(double)}, n_threads,
      [&](RowRange chunk, Matrix<double>& part, int /*worker*/) {
        part.setZero(total.rows(), total.cols());
        Matrix<double> a_spectra;
        Matrix<double> b_spectra;
        for (Index begin = chunk.begin; begin < chunk.end; begin += kPhasesAtOnce) {
          const RowRange phases{begin, std::min(chunk.end, begin + kPhasesAtOnce)};
          transform_phases(a, stride, phases, transform, a_spectra);
          transform_phases(b, stride, phases, transform, b_spectra);
          add_cross_spectra(a_spectra, b_spectra, a.cols(), part);
          check_cancelled();
        }
      },
      [&](const Matrix<double>& part) { total += part; });
  transform.inverse(total);
  // In a circle, j steps forwards are also n_steps - j steps backwards.
  return (total.topLeftCorner(n_steps, width) + total.bottomLeftCorner(n_steps, width)) /
         static_cast<double>(transform.length());
}

// Scales each shift's product by the root of all pairs over the pairs in which neither side is padding.
void restore_variance(Matrix<double>& products, Index n_rows, Index stride) {
  const Index circle = products.rows() * stride;
  for (Index step = 1; step < products.rows(); ++step) {
    const Index ahead = std::max<Index>(n_rows - (step * stride), 0);
    const Index wrapped = std::max<Index>(n_rows - (circle - (step * stride)), 0);
    const auto n_pairs = static_cast<double>(std::max<Index>(ahead + wrapped, 1));
    products.row(step) *= std::sqrt(static_cast<double>(n_rows) / n_pairs);
  }
}

}  // namespace

Matrix<double> shifted_cross_products(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                      const Strata& strata, const std::vector<Index>& circles, Index n_shifts,
                                      int n_threads) {
  require(a.rows() == strata.n_rows() && b.rows() == strata.n_rows() && a.cols() > 0 && b.cols() > 0,
          "both variables need columns, and the strata must cover their rows");
  require(n_shifts > 0 && static_cast<Index>(circles.size()) == strata.count(),
          "there must be some shifts, and a circle for each stratum");
  Matrix<double> total = Matrix<double>::Zero(n_shifts, a.cols() * b.cols());
  for (Index s = 0; s < strata.count(); ++s) {
    const RowRange rows = strata[s];
    require(circles[s] >= rows.size(), "a circle must hold its stratum");
    const Index stride = ceil_div(circles[s], n_shifts);
    const Index n_steps = ceil_div(circles[s], stride);
    Matrix<double> products =
        circular_products(a.middleRows(rows.begin, rows.size()), b.middleRows(rows.begin, rows.size()),
                          stride, n_steps, n_threads);
    restore_variance(products, rows.size(), stride);
    for (Index k = 0; k < n_shifts; ++k) {
      const Index nearest_step = ((2 * k * n_steps) + n_shifts) / (2 * n_shifts);
      total.row(k) += products.row(nearest_step % n_steps);
    }
  }
  return total;
}

}  // namespace lightkern
