#include <doctest/doctest.h>

#include <cmath>

#include "common/narrow_matrix.hpp"
#include "common/product.hpp"

using namespace lightkern;

TEST_CASE_TEMPLATE("the packed product equals a scalar one, at odd sizes and misaligned starts", T, float,
                   double) {
  PackedMatrix<T> packed;
  for (const Index rows : {0, 1, 5, 7, 16, 101}) {
    for (const Index depth : {0, 1, 9, 331}) {
      for (const Index cols : {1, 16, 37, 61, 100}) {
        const Matrix<T> wide_left = Matrix<T>::Random(rows, depth + 3),
                        right = Matrix<T>::Random(depth, cols);
        const auto left = wide_left.middleCols(1, depth);
        const Matrix<T> left_transposed = left.transpose(), right_transposed = right.transpose();
        Matrix<T> out = Matrix<T>::Constant(rows, cols + 2, 7);

        packed.pack(right);
        multiply(left, packed, out.middleCols(1, cols));
        packed.pack_transposed(right_transposed);
        multiply_transposed(left_transposed, packed, out.middleCols(1, cols), Write::add);

        Index n_wrong = 0;
        for (Index row = 0; row < rows; ++row) {
          n_wrong += out(row, 0) != 7 || out(row, cols + 1) != 7;
          for (Index column = 0; column < cols; ++column) {
            double sum = 0;
            for (Index step = 0; step < depth; ++step) sum += double{left(row, step)} * right(step, column);
            n_wrong += !(std::abs(out(row, column + 1) - 2 * sum) < 1000 * std::numeric_limits<T>::epsilon());
          }
        }
        CHECK(n_wrong == 0);
      }
    }
  }
}

// Where there is AVX-512, this also holds its kernel to the bits of the AVX2 one, which takes lone rows.
TEST_CASE_TEMPLATE("a row of a product has the same bits alone as among others", T, float, double) {
  PackedMatrix<T> packed;
  for (Index rows = 2; rows <= 9; ++rows) {
    for (const Index cols : {7, 16, 29, 48, 61, 131}) {
      const Matrix<T> left = Matrix<T>::Random(rows, 331), right = Matrix<T>::Random(331, cols);
      Matrix<T> together(rows, cols), alone(rows, cols);
      packed.pack(right);
      multiply(left, packed, together);
      for (Index row = 0; row < rows; ++row) {
        multiply(left.middleRows(row, 1), packed, alone.middleRows(row, 1));
      }
      CHECK((together.array() == alone.array()).all());
    }
  }
}

TEST_CASE_TEMPLATE("a transposed product has the same bits in place as from a copy", T, float, double) {
  PackedMatrix<T> packed;
  for (const Index rows : {1, 7, 101}) {
    for (const Index depth : {9, 331}) {
      const Matrix<T> spread = Matrix<T>::Random(depth, spread_stride<T>(rows));
      const Matrix<T> close = spread.leftCols(rows), right = Matrix<T>::Random(depth, 37);
      Matrix<T> in_place(rows, 37), copied(rows, 37);
      packed.pack(right);
      multiply_transposed(spread.leftCols(rows), packed, in_place);
      multiply_transposed(close, packed, copied);
      CHECK(in_place == copied);
    }
  }
}

TEST_CASE("a product refuses shapes that do not match") {
  PackedMatrix<float> packed;
  const Matrix<float> square = Matrix<float>::Zero(2, 2);
  Matrix<float> out(2, 3);
  packed.pack(square);
  CHECK_THROWS_AS(multiply(square, packed, out), std::invalid_argument);
}

TEST_CASE("a narrow product has the bits of the packed one, and takes only what it holds exactly") {
  PackedMatrix<float> packed;
  for (const Index rows : {1, 33, 64, 131}) {
    for (const Index depth : {2, 9, 331}) {
      Matrix<float> weights = (32767 * Matrix<float>::Random(rows, depth)).array().round();
      weights.col(0).setConstant(-32767);
      for (Index row = 0; row < rows; ++row)
        weights.row(row) *= std::ldexp(1.0F, -static_cast<int>(row % 30));
      if (rows > 1) weights.row(1).setZero();
      packed.pack_transposed(weights);
      const Matrix<float> x = Matrix<float>::Random(1, depth);
      Matrix<float> expected = Matrix<float>::Constant(1, rows + 1, 7), found = expected;
      multiply(x, packed, expected.leftCols(rows));

      const NarrowMatrix narrow(weights, packed.block_depth());
      REQUIRE_FALSE(narrow.empty());
      narrow.multiply(x.data(), found.data());
      CHECK((found.array() == expected.array()).all());

      for (const float misfit : {0.5F, 1e30F, std::nanf("")}) {
        weights(0, 1) = misfit;
        CHECK(NarrowMatrix(weights, packed.block_depth()).empty());
      }
    }
  }
}
