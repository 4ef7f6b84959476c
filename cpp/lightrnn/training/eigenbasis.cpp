#include "lightrnn/training/eigenbasis.hpp"

#include <cmath>

#include "common/packs.hpp"

namespace lightkern::lightrnn {
namespace {

// The axes drift slowly once the first steps are past, so following them costs little.
constexpr std::int64_t kStepsBetweenObservations = 4, kStepsBetweenTurns = 32, kEarlySteps = 64;
constexpr float kCovarianceKept = 0.97F;  // at each observation
// Added to the diagonal of a covariance of trace 1. It leaves the eigenvectors as they are, and bounds
// the condition number, so that Gram–Schmidt is accurate in float32.
constexpr float kDiagonalShift = 1e-4F;
constexpr float kLeastTrace = 1e-25F;  // below this, the gradients have been zero

// Modified Gram–Schmidt.
void orthonormalise_rows(Matrix<float>& rows) {
  for (Index row = 0; row < rows.rows(); ++row) {
    rows.row(row).normalize();
    for (Index later = row + 1; later < rows.rows(); ++later) {
      rows.row(later) -= rows.row(later).dot(rows.row(row)) * rows.row(row);
    }
  }
}

}  // namespace

Eigenbasis::Eigenbasis(const Block& matrix, float* state, bool is_new)
    : matrix_(matrix),
      covariance_(state, matrix.cols, matrix.cols),
      axes_(state + matrix.cols * matrix.cols, matrix.cols, matrix.cols) {
  if (is_new) {
    covariance_.setZero();
    axes_.setIdentity();
  }
  pack_axes();
}

void Eigenbasis::follow(std::int64_t count, const float* gradient, float scale, float* first_moment,
                        float* second_moment) {
  if (count % kStepsBetweenObservations != 0) return;
  observe(matrix_.of(gradient), scale);
  if (count < kEarlySteps || count % kStepsBetweenTurns == 0) {
    turn(matrix_.of(first_moment), matrix_.of(second_moment));
  }
}

void Eigenbasis::rotate(const ConstMatrixView<float>& rows, MatrixView<float> out) const {
  multiply(rows, onto_axes_, out);
}

void Eigenbasis::rotate_back(const ConstMatrixView<float>& rows, MatrixView<float> out) const {
  multiply(rows, from_axes_, out);
}

void Eigenbasis::observe(const ConstMatrixView<float>& gradient, float scale) {
  Matrix<float> products(matrix_.cols, matrix_.cols);
  packed_.pack(gradient);
  multiply_transposed(gradient, packed_, products);
  // By packs, so that a resumed run, whose state lies elsewhere in memory, rounds alike.
  float* covariance = covariance_.data();
  for_each_pack<float>(products.size(), [&](auto pack) {
    pack.store(covariance,
               kCovarianceKept * pack.load(covariance) + scale * scale * pack.load(products.data()));
  });
}

// One round of orthogonal iteration, from the present axes.
void Eigenbasis::turn(MatrixView<float> first_moment, MatrixView<float> second_moment) {
  const float trace = covariance_.trace();
  if (!(trace > kLeastTrace)) return;
  Matrix<float> new_axes = kDiagonalShift * axes_;
  packed_.pack(Matrix<float>(covariance_ / trace));
  multiply(axes_, packed_, new_axes, Write::add);
  orthonormalise_rows(new_axes);

  // A mean turns by the cosines between the new axes and the old, and a variance by their squares.
  Matrix<float> cosines(matrix_.cols, matrix_.cols);
  rotate(new_axes, cosines);
  packed_.pack_transposed(cosines);
  multiply(Matrix<float>(first_moment), packed_, first_moment);
  packed_.pack_transposed(Matrix<float>(cosines.cwiseAbs2()));
  multiply(Matrix<float>(second_moment), packed_, second_moment);

  axes_ = new_axes;
  pack_axes();
}

void Eigenbasis::pack_axes() {
  onto_axes_.pack_transposed(axes_);
  from_axes_.pack(axes_);
}

}  // namespace lightkern::lightrnn
