#include <doctest/doctest.h>

#include <cmath>
#include <memory>

#include "kernels/conditional/least_squares.hpp"

namespace lightkern {
namespace {

Matrix<double> whole(const Design& design) {
  Matrix<double> matrix(design.n_rows(), design.width());
  design.fill(0, matrix);
  return matrix;
}

std::shared_ptr<Regressors> sparse_splines(const Vector<double>& values, Index width) {
  const Vector<double> knots = Vector<double>::LinSpaced(width - 2, -1, 1);
  auto splines = std::make_shared<SplineRegressors>(values, std::vector<double>(knots.begin(), knots.end()));
  REQUIRE(splines->as_sparse() != nullptr);
  return splines;
}

// 55 columns, so that panels end unevenly. Sparse splines start at columns 6 and 44.
Design mixed_design(Index n_rows) {
  const Matrix<double> values = Matrix<double>::Random(n_rows, 3);
  const FourierBasis basis{Matrix<double>::Random(3, 11), Vector<double>::Zero(11), Vector<double>::Zero(3),
                           Vector<double>::Ones(3), 22};
  const std::vector<std::pair<Index, Index>> pairs{{0, 1}, {2, 2}, {1, 2}};
  return Design({std::make_shared<SplineRegressors>(values.col(0), std::vector<double>{-1, -0.2, 0.5, 1}),
                 sparse_splines(values.col(1), 13), std::make_shared<ProductRegressors>(share(values), pairs),
                 std::make_shared<FourierRegressors>(share(values), basis),
                 sparse_splines(values.col(2), 11)});
}

TEST_CASE("splines on one interval are the Bernstein polynomials") {
  const Vector<double> values = Vector<double>::LinSpaced(9, 2, 6);
  const Matrix<double> splines =
      whole(Design({std::make_shared<SplineRegressors>(values, std::vector<double>{2, 6})}));
  for (Index row = 0; row < values.size(); ++row) {
    const double t = (values[row] - 2) / 4;
    const double s = 1 - t;
    const Eigen::RowVector4d expected(s * s * s, 3 * t * s * s, 3 * t * t * s, t * t * t);
    CHECK((splines.row(row) - expected).norm() < 1e-14);
  }
}

TEST_CASE("a stored design reads back as it was computed") {
  for (const Index n_rows : {1, 120, 301}) {
    const Design design = mixed_design(n_rows);
    Matrix<double> values(n_rows, design.width());
    evaluate(design, values, 2);
    const Design stored({std::make_shared<StoredRegressors>(share(values))});
    Matrix<double> tail(n_rows - n_rows / 2, design.width());
    stored.fill(n_rows / 2, tail);
    CHECK((whole(stored) - whole(design)).norm() < 1e-12);
    CHECK(tail == whole(stored).bottomRows(tail.rows()));
  }
}

TEST_CASE("normal equations equal plain products, on any number of threads") {
  for (const Index n_rows : {1, 127, 4300}) {
    for (const Index first : {0, 7, 19, 33, 44, 55}) {
      const Design design = mixed_design(n_rows);
      const Matrix<double> matrix = whole(design);
      const Matrix<double> targets = Matrix<double>::Random(n_rows, 3);
      const Index added = design.width() - first;
      Matrix<double> one(design.width(), added + 3);
      Matrix<double> three(design.width(), added + 3);
      normal_equations(design, targets, one, 1);
      normal_equations(design, targets, three, 3);
      CHECK(one == three);
      CHECK((one.rightCols(3) - matrix.transpose().lazyProduct(targets)).norm() < 1e-9);
      for (Index column = first; column < design.width(); ++column) {
        for (Index row = 0; row <= column; ++row) {
          REQUIRE(std::abs(one(row, column - first) - matrix.col(row).dot(matrix.col(column))) < 1e-9);
        }
      }
    }
  }
}

TEST_CASE("fitted values and leverages equal plain products") {
  const Design design = mixed_design(700);
  const Matrix<double> matrix = whole(design);
  const Matrix<double> coefficients = Matrix<double>::Random(55, 30);
  const Matrix<double> upper = Matrix<double>::Random(55, 55).triangularView<Eigen::Upper>();
  for (const Index added : {0, 5, 48, 55}) {
    Matrix<double> out(700, 31);
    fitted_values(design, coefficients, upper.rightCols(added), out, 2);
    const Matrix<double> whitened = matrix.lazyProduct(upper.rightCols(added));
    CHECK((out.leftCols(30) - matrix.lazyProduct(coefficients)).norm() < 1e-9);
    CHECK((out.col(30) - whitened.rowwise().squaredNorm()).norm() < 1e-9);
  }
}

TEST_CASE("a design may be nothing but sparse splines") {
  const Design design({sparse_splines(Vector<double>::Random(200), 12)});
  const Matrix<double> matrix = whole(design), coefficients = Matrix<double>::Random(12, 2);
  Matrix<double> gram(12, 12), fitted(200, 3);
  normal_equations(design, Matrix<double>(200, 0), gram, 2);
  fitted_values(design, coefficients, Matrix<double>(12, 0), fitted, 2);
  const Matrix<double> expected = matrix.transpose().lazyProduct(matrix);
  CHECK(Matrix<double>((gram - expected).triangularView<Eigen::Upper>()).norm() < 1e-9);
  CHECK((fitted.leftCols(2) - matrix.lazyProduct(coefficients)).norm() < 1e-9);
}

TEST_CASE("designs refuse shapes that do not fit") {
  const Vector<double> values = Vector<double>::Zero(4);
  CHECK_THROWS_AS(SplineRegressors(values, {1.0, 1.0}), std::invalid_argument);
  CHECK_THROWS_AS(ProductRegressors(share(Matrix<double>::Zero(4, 2)), {{0, 2}}), std::invalid_argument);
  Matrix<double> out(55, 56);
  CHECK_THROWS_AS(normal_equations(mixed_design(5), Matrix<double>::Zero(4, 1), out, 1),
                  std::invalid_argument);
}

}  // namespace
}  // namespace lightkern
