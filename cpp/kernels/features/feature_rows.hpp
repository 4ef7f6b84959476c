// The feature matrix of a data set, computed a block at a time and never held whole.
#pragma once

#include <cstdint>

#include "common/matrix.hpp"
#include "kernels/features/feature_map.hpp"

namespace lightkern {

template <class T>
class FeatureRows {
 public:
  FeatureRows(Index n_rows, Index n_components) : n_rows_(n_rows), n_components_(n_components) {}
  FeatureRows(const FeatureRows&) = delete;
  FeatureRows(FeatureRows&&) = delete;
  FeatureRows& operator=(const FeatureRows&) = delete;
  FeatureRows& operator=(FeatureRows&&) = delete;
  virtual ~FeatureRows() = default;

  Index n_rows() const { return n_rows_; }
  Index n_components() const { return n_components_; }

  // Writes the features of out.rows() rows, from row `begin` on. Threads may call it at once.
  virtual void map_rows(Index begin, MatrixView<T> out) const = 0;
  // The same for the rows with these indexes, to the same bits.
  virtual void map_chosen(const Index* chosen, MatrixView<T> out) const = 0;

 private:
  Index n_rows_;
  Index n_components_;
};

// Borrows x.
template <class T>
class DenseFeatureRows final : public FeatureRows<T> {
 public:
  DenseFeatureRows(const FourierBasis& basis, const ConstMatrixView<T>& x);
  void map_rows(Index begin, MatrixView<T> out) const override;
  void map_chosen(const Index* chosen, MatrixView<T> out) const override;

 private:
  FeatureMap<T> map_;
  Eigen::Map<const Matrix<T>, 0, Eigen::OuterStride<>> x_;
};

// A matrix in compressed sparse row form.
template <class T>
struct CsrView {
  const T* values;
  const std::int64_t* columns;
  Index n_values;
  const std::int64_t* row_starts;  // n_rows + 1 of them
  Index n_rows;
};

// Borrows the frequencies and x. The angles are x * frequencies + phases.
// Centring would fill in the zeros, so angles add up in float64 instead.
template <class T>
class SparseFeatureRows final : public FeatureRows<T> {
 public:
  SparseFeatureRows(const Eigen::Map<const Matrix<double>>& frequencies, const Vector<double>& phases,
                    Index n_components, const CsrView<T>& x);
  void map_rows(Index begin, MatrixView<T> out) const override;
  void map_chosen(const Index* chosen, MatrixView<T> out) const override;

 private:
  void map_row(Index row, T* features) const;

  Eigen::Map<const Matrix<double>> frequencies_;
  CsrView<T> x_;
  Vector<double> turns_at_zero_;
};

// out = features
template <class T>
void transform(const FeatureRows<T>& rows, MatrixView<T> out, int n_threads);

// out = features * coefficients^T, in float64
template <class T>
void project(const FeatureRows<T>& rows, ConstMatrixView<double> coefficients, MatrixView<double> out,
             int n_threads);

}  // namespace lightkern
