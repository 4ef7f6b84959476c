#include "kernels/features/feature_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

constexpr Index kMappedRows = 96;

}  // namespace

template <class T>
DenseFeatureRows<T>::DenseFeatureRows(const FourierBasis& basis, const ConstMatrixView<T>& x)
    : FeatureRows<T>(x.rows(), basis.n_components),
      map_(basis),
      x_(x.data(), x.rows(), x.cols(), Eigen::OuterStride<>(x.outerStride())) {
  require(x.cols() == map_.n_inputs(), "the input's width differs from the feature map's");
}

template <class T>
void DenseFeatureRows<T>::map_rows(Index begin, MatrixView<T> out) const {
  map_.map_block(x_.middleRows(begin, out.rows()), out);
}

template <class T>
void DenseFeatureRows<T>::map_chosen(const Index* chosen, MatrixView<T> out) const {
  Matrix<T> gathered(out.rows(), x_.cols());
  for (Index i = 0; i < out.rows(); ++i) gathered.row(i) = x_.row(chosen[i]);
  map_.map_block(gathered, out);
}

template <class T>
SparseFeatureRows<T>::SparseFeatureRows(const Eigen::Map<const Matrix<double>>& frequencies,
                                        const Vector<double>& phases, Index n_components, const CsrView<T>& x)
    : FeatureRows<T>(x.n_rows, n_components),
      frequencies_(frequencies),
      x_(x),
      turns_at_zero_(phases / kRadiansPerTurn) {
  require(frequencies.cols() == phases.size() && 0 < phases.size() && phases.size() <= n_components &&
              n_components <= 2 * phases.size(),
          "the frequencies, phases and n_components do not fit together");
  require(x.n_rows >= 0 && x.row_starts[0] >= 0 && x.row_starts[x.n_rows] <= x.n_values &&
              std::is_sorted(x.row_starts, x.row_starts + x.n_rows + 1),
          "the sparse matrix is damaged: its indptr does not fit its data");
  require(std::all_of(x.columns, x.columns + x.n_values,
                      [&](std::int64_t column) { return 0 <= column && column < frequencies.rows(); }),
          "the sparse matrix is damaged: a column index is out of range");
}

template <class T>
void SparseFeatureRows<T>::map_row(Index row, T* features) const {
  check_cancelled();
  thread_local Vector<double> turns;
  thread_local Vector<T> fractions;
  turns = turns_at_zero_;
  for (Index at = x_.row_starts[row]; at < x_.row_starts[row + 1]; ++at) {
    require(std::isfinite(x_.values[at]), "the input contains NaN or infinity");
    const auto frequencies = frequencies_.row(x_.columns[at]);
    double value = x_.values[at] / kRadiansPerTurn;
    if (std::abs(value * frequencies[0]) > kResolvedTurns<float>) {  // a cheap sign of a wild value
      const double typical = typical_frequency(frequencies.data(), frequencies.size());
      value = fold_wild_turns(value * typical, kResolvedTurns<double>) / typical;
    }
    turns += value * frequencies.transpose();
  }
  fractions = (turns.array() - turns.array().rint()).template cast<T>();
  features_from_turns<T>(Matrix<T>::Map(fractions.data(), 1, fractions.size()),
                         Matrix<T>::Map(features, 1, this->n_components()));
}

template <class T>
void SparseFeatureRows<T>::map_rows(Index begin, MatrixView<T> out) const {
  for (Index i = 0; i < out.rows(); ++i) map_row(begin + i, out.row(i).data());
}

template <class T>
void SparseFeatureRows<T>::map_chosen(const Index* chosen, MatrixView<T> out) const {
  for (Index i = 0; i < out.rows(); ++i) map_row(chosen[i], out.row(i).data());
}

template <class T>
void transform(const FeatureRows<T>& rows, MatrixView<T> out, int n_threads) {
  require(out.rows() == rows.n_rows() && out.cols() == rows.n_components(),
          "the output needs one row for each input row, and n_components columns");
  // Threads that first touch the same huge page wait on each other, so tasks are long.
  const Index blocks_per_task =
      std::clamp<Index>(out.rows() / (kMappedRows * 16 * std::max(n_threads, 1)), 1, 32);
  const Index task_rows = kMappedRows * blocks_per_task;
  parallel_for(ceil_div(out.rows(), task_rows), n_threads, [&](Index task, int /*worker*/) {
    const Index begin = task * task_rows;
    rows.map_rows(begin, out.middleRows(begin, std::min(task_rows, out.rows() - begin)));
  });
}

template <class T>
void project(const FeatureRows<T>& rows, ConstMatrixView<double> coefficients, MatrixView<double> out,
             int n_threads) {
  require(coefficients.cols() == rows.n_components() && out.rows() == rows.n_rows() &&
              out.cols() == coefficients.rows(),
          "the coefficients need one row for each output, and n_components columns");
  std::vector<Matrix<T>> blocks(static_cast<std::size_t>(std::max(n_threads, 1)));
  parallel_for(ceil_div(out.rows(), kMappedRows), n_threads, [&](Index task, int worker) {
    const Index begin = task * kMappedRows;
    Matrix<T>& block = blocks[static_cast<std::size_t>(worker)];
    block.resize(std::min(kMappedRows, out.rows() - begin), rows.n_components());
    rows.map_rows(begin, block);
    Vector<double> features(block.cols());
    for (Index i = 0; i < block.rows(); ++i) {
      check_cancelled();
      features = block.row(i).transpose().template cast<double>();
      for (Index j = 0; j < out.cols(); ++j) {
        out(begin + i, j) = coefficients.row(j).dot(features);
      }
    }
  });
}

template class DenseFeatureRows<float>;
template class DenseFeatureRows<double>;
template class SparseFeatureRows<float>;
template class SparseFeatureRows<double>;
template void transform(const FeatureRows<float>&, MatrixView<float>, int);
template void transform(const FeatureRows<double>&, MatrixView<double>, int);
template void project(const FeatureRows<float>&, ConstMatrixView<double>, MatrixView<double>, int);
template void project(const FeatureRows<double>&, ConstMatrixView<double>, MatrixView<double>, int);

}  // namespace lightkern
