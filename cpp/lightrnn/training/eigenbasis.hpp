#pragma once

#include <cstdint>

#include "common/product.hpp"
#include "lightrnn/network/layout.hpp"

namespace lightkern::lightrnn {

// The principal axes of the rows of one matrix's gradients G, which are the eigenvectors of the running
// mean of GᵀG. A layer's inputs are strongly correlated, and Adam, which scales each coordinate by itself,
// cannot undo that. Along these axes it can. This is the one-sided form of SOAP (Vyas et al. 2024).
class Eigenbasis {
 public:
  // The floats that the caller keeps for it, as part of the training state.
  static Index state_size(const Block& matrix) { return 2 * matrix.cols * matrix.cols; }

  // Before the first step, the state is set to the coordinate axes.
  Eigenbasis(const Block& matrix, float* state, bool is_new);

  // Takes in the gradient of step number `count`, times `scale`. Now and then the axes turn, and Adam's
  // moments, which are measured along them, turn too. All three buffers are in the layout's order.
  void follow(std::int64_t count, const float* gradient, float scale, float* first_moment,
              float* second_moment);

  // For any rows of the matrix.
  void rotate(const ConstMatrixView<float>& rows, MatrixView<float> out) const;
  void rotate_back(const ConstMatrixView<float>& rows, MatrixView<float> out) const;

 private:
  void observe(const ConstMatrixView<float>& gradient, float scale);
  void turn(MatrixView<float> first_moment, MatrixView<float> second_moment);
  void pack_axes();

  Block matrix_;
  Eigen::Map<Matrix<float>> covariance_, axes_;  // each axis is a row
  PackedMatrix<float> onto_axes_, from_axes_, packed_;
};

}  // namespace lightkern::lightrnn
