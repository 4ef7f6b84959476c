#include "kernels/statistics/groups.hpp"

#include <algorithm>
#include <cstdlib>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {
namespace {

constexpr Index kGroupRowsBetweenChecks = 4096;

}  // namespace

void add_group_sums(ConstMatrixView<double> rows, const Eigen::Ref<const Vector<std::int64_t>>& groups,
                    MatrixView<double> sums) {
  require(groups.size() == rows.rows() && sums.cols() == rows.cols(),
          "each row needs a group, and the sums must be as wide as the rows");
  require((groups.array() >= 0).all() && (groups.array() < sums.rows()).all(), "a group is out of range");
  for (Index i = 0; i < rows.rows(); ++i) {
    if (i % kGroupRowsBetweenChecks == 0) check_cancelled();
    sums.row(groups[i]) += rows.row(i);
  }
}

Matrix<double> stratum_cross_products(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                      const Strata& strata, Index lag, Index n_sums, int n_threads) {
  require(a.rows() == strata.n_rows() && b.rows() == strata.n_rows(), "the strata must cover the rows");
  require(n_sums > 0 && lag >= -a.rows() && lag <= a.rows(), "the lag or the number of sums is out of range");
  Matrix<double> sums = Matrix<double>::Zero(n_sums, a.cols() * b.cols());
  const int threads_per_sum = n_sums == 1 ? n_threads : 1;
  parallel_for(n_sums, n_threads, [&](Index sum, int /*worker*/) {
    Eigen::Map<Matrix<double>> product(sums.row(sum).data(), a.cols(), b.cols());
    for (Index s = sum; s < strata.count(); s += n_sums) {
      const Index n_pairs = strata[s].size() - std::abs(lag);
      if (n_pairs <= 0) continue;
      const Index first = strata[s].begin + std::max<Index>(-lag, 0);
      product +=
          cross_product(a.middleRows(first, n_pairs), b.middleRows(first + lag, n_pairs), threads_per_sum);
    }
  });
  return sums;
}

Matrix<double> neighbour_products(ConstMatrixView<double> rows, const Strata& strata, Index n_lags) {
  require(rows.rows() == strata.n_rows() && n_lags > 0, "the strata must cover the rows, at some lags");
  Matrix<double> sums = Matrix<double>::Zero(2, n_lags);
  for (Index s = 0; s < strata.count(); ++s) {
    const auto stratum = rows.middleRows(strata[s].begin, strata[s].size());
    const Index size = stratum.rows();
    if (size < 3) continue;  // every order of two rows gives the same product
    const double mean_product = -stratum.squaredNorm() / static_cast<double>(size * (size - 1));
    for (Index t = 0; t < size; ++t) {
      if (t % kGroupRowsBetweenChecks == 0) check_cancelled();
      for (Index lag = 1; lag <= std::min(n_lags, size - 1 - t); ++lag) {
        const double product = stratum.row(t).dot(stratum.row(t + lag)) - mean_product;
        sums(0, lag - 1) += product;
        sums(1, lag - 1) += product * product;
      }
    }
  }
  return sums;
}

}  // namespace lightkern
