#include "kernels/statistics/strata.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {

Strata::Strata(std::vector<Index> starts) : starts_(std::move(starts)) {
  require(starts_.size() >= 2 && starts_.front() == 0 &&
              std::adjacent_find(starts_.begin(), starts_.end(), std::greater_equal<>()) == starts_.end(),
          "the strata's starts must rise from 0");
}

Matrix<double> centre_strata(MatrixView<double> rows, const Strata& strata) {
  require(rows.rows() == strata.n_rows(), "the strata must cover the rows");
  constexpr Index kRowsBetweenChecks = 1024;
  Matrix<double> norms = Matrix<double>::Zero(strata.count(), 2);
  Eigen::RowVectorXd first;
  Eigen::RowVectorXd mean;
  for (Index s = 0; s < strata.count(); ++s) {
    const RowRange range = strata[s];
    // Taking the first row off first leaves a constant stratum exactly zero.
    first = rows.row(range.begin);
    mean.setZero(rows.cols());
    for (Index i = range.begin; i < range.end; ++i) {
      if (i % kRowsBetweenChecks == 0) check_cancelled();
      mean += rows.row(i) - first;
    }
    mean /= static_cast<double>(range.size());
    for (Index i = range.begin; i < range.end; ++i) {
      if (i % kRowsBetweenChecks == 0) check_cancelled();
      rows.row(i) = (rows.row(i) - first) - mean;
      const double square = rows.row(i).squaredNorm();
      norms(s, 0) += square;
      norms(s, 1) += square * square;
    }
  }
  return norms;
}

void stratum_scatters(ConstMatrixView<double> rows, const Strata& strata, MatrixView<double> out,
                      int n_threads) {
  require(rows.rows() == strata.n_rows(), "the strata must cover the rows");
  require(out.rows() == strata.count() && out.cols() == rows.cols() * rows.cols(),
          "the output must hold one scatter matrix for each stratum");
  const auto scatter = [&](Index s, int threads) {
    const ConstMatrixView<double> part = rows.middleRows(strata[s].begin, strata[s].size());
    const Matrix<double> product = cross_product(part, part, threads);
    std::copy_n(product.data(), product.size(), out.row(s).data());
  };
  if (strata.count() == 1) {
    scatter(0, n_threads);
  } else {
    parallel_for(strata.count(), n_threads, [&](Index s, int /*worker*/) { scatter(s, 1); });
  }
}

}  // namespace lightkern
