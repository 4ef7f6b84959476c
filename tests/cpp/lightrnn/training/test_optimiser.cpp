#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/training/optimiser.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

// The reflection in the plane across (1, …, 1): orthonormal rows, none of them a coordinate axis.
Matrix<float> slanted_axes(Index size) {
  return Matrix<float>::Identity(size, size) - Matrix<float>::Constant(size, size, 2.0F / size);
}

}  // namespace

TEST_CASE("an eigenbasis finds the gradients' principal axes, and carries the moments along") {
  const Block block{0, 5, 5};
  const Matrix<float> axes = slanted_axes(5);
  Matrix<float> gradient = axes;
  for (Index axis = 0; axis < 5; ++axis) gradient.row(axis) *= std::pow(0.5F, axis);

  std::vector<float> state(Eigenbasis::state_size(block));
  Eigenbasis basis(block, state.data(), true);
  const Matrix<float> mean = Matrix<float>::Random(5, 5);
  Matrix<float> first = mean, second = Matrix<float>::Constant(5, 5, 3), result(5, 5);
  for (int count = 1; count <= 200; ++count)
    basis.follow(count, gradient.data(), 1, first.data(), second.data());

  basis.rotate(axes, result);
  CHECK(result.cwiseAbs().isIdentity(1e-3));
  basis.rotate_back(first, result);
  CHECK(result.isApprox(mean, 1e-4));
  CHECK(second.isConstant(3, 1e-4));
}

TEST_CASE("the axes stay orthonormal when the gradients are zero, or of rank one") {
  const Block block{0, 3, 40};
  for (const float value : {0.0F, 1e-12F, 1.0F}) {
    std::vector<float> state(Eigenbasis::state_size(block)), first(block.size()), second(block.size());
    const std::vector<float> gradient(block.size(), value);
    Eigenbasis basis(block, state.data(), true);
    for (int count = 1; count <= 100; ++count)
      basis.follow(count, gradient.data(), 1, first.data(), second.data());
    Matrix<float> there(40, 40), back(40, 40);
    basis.rotate(Matrix<float>::Identity(40, 40), there);
    basis.rotate_back(there, back);
    CHECK(back.isIdentity(1e-4));
  }
}

TEST_CASE("under a steady gradient, a matrix moves at the full rate along its weakest axis too") {
  const Layout layout(small_shape(true));
  const Block block = layout.layers[1].recurrent;
  const Matrix<float> axes = slanted_axes(block.cols);
  // Its columns are orthogonal, so those are the principal axes.
  Matrix<float> along_axes = axes.replicate(4, 1);
  for (Index axis = 0; axis < block.cols; ++axis) along_axes.col(axis) *= std::pow(0.7F, axis);
  const Matrix<float> gradient = along_axes.lazyProduct(axes);

  const auto last_move = [&](Index widest_rotated) {
    std::vector<float> weights(layout.size), average = weights, first = weights, second = weights;
    std::vector<float> bases(eigenbases_size(layout, widest_rotated));
    OptimiserSettings settings;
    settings.beta2 = 0.9F;
    settings.widest_rotated = widest_rotated;
    Optimiser optimiser(layout, settings,
                        {weights.data(), first.data(), second.data(), average.data(), bases.data()}, 1, true);
    for (int count = 1; count <= 300; ++count) {
      block.of(optimiser.gradient(0)) = gradient;
      optimiser.step(count, count == 300 ? 1 : 0, 1, 2);
    }
    return Matrix<float>(block.of(weights.data()));
  };
  const Matrix<float> rotated_signs = Matrix<float>(along_axes.cwiseSign()).lazyProduct(axes);
  CHECK(last_move(block.cols).isApprox(-rotated_signs, 0.01));
  CHECK(last_move(block.cols - 1).isApprox(-gradient.cwiseSign(), 0.01));
}
