#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "common/matrix.hpp"
#include "kernels/features/feature_map.hpp"

namespace lightkern {

class SplineRegressors;

// Values that nobody changes, and whatever keeps their memory alive. A copy would cost more than a pass does.
struct SharedMatrix {
  SharedMatrix(const Eigen::Map<const Matrix<double>>& view, std::shared_ptr<const void> its_owner)
      : values(view), owner(std::move(its_owner)) {}
  explicit SharedMatrix(const std::shared_ptr<const Matrix<double>>& matrix)
      : SharedMatrix({matrix->data(), matrix->rows(), matrix->cols()}, matrix) {}

  Eigen::Map<const Matrix<double>> values;
  std::shared_ptr<const void> owner;
};

inline SharedMatrix share(Matrix<double> values) {
  return SharedMatrix(std::make_shared<const Matrix<double>>(std::move(values)));
}

// Some columns of a design matrix. They are read a block of rows at a time, so they need not be stored.
class Regressors {
 public:
  virtual ~Regressors() = default;
  virtual Index n_rows() const = 0;
  virtual Index width() const = 0;
  // Writes the rows from `first_row` on, as many as `out` has.
  virtual void fill(Index first_row, MatrixView<double> out) const = 0;
  // Not null for splines so many that it pays to skip their zeros.
  virtual const SplineRegressors* as_sparse() const { return nullptr; }
};

// Cubic B-splines of one variable. The knots increase strictly, and span the values.
class SplineRegressors final : public Regressors {
 public:
  SplineRegressors(const Eigen::Ref<const Vector<double>>& values, const std::vector<double>& knots);
  Index n_rows() const override { return shares_.size(); }
  Index width() const override { return n_intervals() + 3; }
  void fill(Index first_row, MatrixView<double> out) const override;
  const SplineRegressors* as_sparse() const override { return width() >= kNarrowestSparse ? this : nullptr; }

  // A row is zero but for four splines in a run, which starts at the number of the row's interval.
  Index n_intervals() const { return static_cast<Index>(pieces_.size()); }
  Index interval_of(Index row) const { return intervals_[row]; }
  Eigen::Array4d nonzeros_of(Index row) const {
    const double t = shares_[row];
    const auto& c = pieces_[intervals_[row]];
    return c[0] + t * (c[1] + t * (c[2] + t * c[3]));
  }

 private:
  static constexpr Index kNarrowestSparse = 10;

  // The four splines that live between two knots, as cubics in the share of the way between them.
  std::vector<std::array<Eigen::Array4d, 4>> pieces_;
  // Where each row lies. A design is filled several times, so this is worked out once.
  Vector<std::int32_t> intervals_;
  Vector<double> shares_;
};

// Products of chosen pairs of columns. A column of ones gives the intercept and linear terms.
class ProductRegressors final : public Regressors {
 public:
  ProductRegressors(SharedMatrix inputs, std::vector<std::pair<Index, Index>> pairs);
  Index n_rows() const override { return inputs_.values.rows(); }
  Index width() const override { return static_cast<Index>(pairs_.size()); }
  void fill(Index first_row, MatrixView<double> out) const override;

 private:
  SharedMatrix inputs_;
  std::vector<std::pair<Index, Index>> pairs_;
};

// Random Fourier features of all the columns.
class FourierRegressors final : public Regressors {
 public:
  FourierRegressors(SharedMatrix inputs, const FourierBasis& basis);
  Index n_rows() const override { return inputs_.values.rows(); }
  Index width() const override { return map_.n_components(); }
  void fill(Index first_row, MatrixView<double> out) const override;

 private:
  SharedMatrix inputs_;
  FeatureMap<double> map_;
};

// Regressors side by side.
class Design {
 public:
  explicit Design(std::vector<std::shared_ptr<Regressors>> parts);
  Index n_rows() const { return parts_.front()->n_rows(); }
  Index width() const { return width_; }
  void fill(Index first_row, MatrixView<double> out) const;
  const std::vector<std::shared_ptr<Regressors>>& parts() const { return parts_; }

 private:
  std::vector<std::shared_ptr<Regressors>> parts_;
  Index width_ = 0;
};

// Writes all the rows of a design.
void evaluate(const Design& design, MatrixView<double> out, int n_threads);

// Columns as they are, such as those of a small design that will be read several times.
class StoredRegressors final : public Regressors {
 public:
  explicit StoredRegressors(SharedMatrix inputs) : inputs_(std::move(inputs)) {}
  Index n_rows() const override { return inputs_.values.rows(); }
  Index width() const override { return inputs_.values.cols(); }
  void fill(Index first_row, MatrixView<double> out) const override;

 private:
  SharedMatrix inputs_;
};

}  // namespace lightkern
