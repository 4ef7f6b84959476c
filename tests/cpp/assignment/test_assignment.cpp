#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "assignment/dense_solver.hpp"
#include "assignment/hungarian.hpp"
#include "assignment/table_solver.hpp"

namespace lightkern {
namespace {

// Whole numbers, so that every sum is exact; a small range makes ties.
Matrix<double> random_costs(Index rows, Index columns, unsigned range, std::mt19937& random) {
  Matrix<double> costs(rows, columns);
  std::generate_n(costs.data(), costs.size(), [&] { return static_cast<double>(random() % range); });
  return costs;
}

double total(const Matrix<double>& costs, const Indexes& columns) {
  double sum = 0;
  for (Index row = 0; row < costs.rows(); ++row) sum += costs(row, columns[row]);
  return sum;
}

double best_of_all_orders(const Matrix<double>& costs) {
  Indexes order(costs.cols());
  std::iota(order.begin(), order.end(), 0);
  double best = kInfinity;
  do {
    best = std::min(best, total(costs, order));
  } while (std::next_permutation(order.begin(), order.end()));
  return best;
}

bool all_differ(const Indexes& values) {
  return std::set<Index>(values.begin(), values.end()).size() == values.size();
}

Matrix<double> written_out(const Matrix<double>& row_loss, const Matrix<double>& column_loss) {
  const Index width = column_loss.cols();
  return Matrix<double>::NullaryExpr(row_loss.rows(), row_loss.cols() * width, [&](Index word, Index cell) {
    return row_loss(word, cell / width) + column_loss(word, cell % width);
  });
}

}  // namespace

TEST_CASE("assignment: the Hungarian method agrees with trying every order") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Index rows = 1 + (trial % 5);
    Matrix<double> costs = random_costs(rows, rows + (trial % 3), 6, random);
    costs = (costs.array() > 3).select(kInfinity, costs);
    const double best = best_of_all_orders(costs);
    if (best == kInfinity) {
      CHECK_THROWS_AS(assign_dense(costs), std::invalid_argument);
    } else {
      const Indexes columns = assign_dense(costs);
      CHECK(all_differ(columns));
      CHECK(total(costs, columns) == best);
    }
  }
}

TEST_CASE("assignment: the Hungarian method finds a planted optimum from any prices") {
  std::mt19937 random(2);
  for (const Index size : {37, 601}) {
    // The diagonal is optimal, as these row and column terms are a feasible dual that is tight on it.
    Matrix<double> costs = random_costs(size, size, 1000, random);
    costs.diagonal().setZero();
    costs += random_costs(size, 1, 300, random).replicate(1, size) +
             random_costs(1, size, 300, random).replicate(size, 1);
    DenseRows rows(costs);
    Hungarian hungarian(rows);
    CHECK_FALSE(hungarian.solve(/*budget=*/1));
    CHECK(hungarian.solve());
    CHECK(total(costs, hungarian.columns()) == costs.trace());
    hungarian.restart(random_costs(size, 1, 500, random).col(0));
    CHECK(hungarian.solve());
    CHECK(total(costs, hungarian.columns()) == costs.trace());
  }
}

TEST_CASE("assignment: a quote agrees with a scan of every cell") {
  std::mt19937 random(3);
  PriceTable table(7, 13);
  PriceTable::Scratch scratch;
  for (int bid = 0; bid < 500; ++bid) {
    const Matrix<double> rows = random_costs(1, 7, 20, random);
    const Matrix<double> columns = random_costs(1, 13, 1 + (bid % 20), random);
    const double slack = bid % 3;
    const Quote quote = table.quote({rows.row(0).transpose(), columns.row(0).transpose()}, slack, scratch);
    Values values = written_out(rows, columns).row(0).transpose().array() + table.prices();
    CHECK(quote.value == values[quote.cell]);
    CHECK(quote.value <= values.minCoeff() + slack);
    values[quote.cell] = kInfinity;
    CHECK(quote.others <= values.minCoeff());
    table.raise(quote.cell, 1 + (bid % 7));
  }
}

TEST_CASE("assignment: the auction's gap brackets the optimum") {
  std::mt19937 random(4);
  for (const Index n_words : {1, 30, 397, 399}) {
    const Matrix<double> row_loss = random_costs(n_words, 19, 1000, random);
    const Matrix<double> column_loss = random_costs(n_words, 21, 50, random);
    const Matrix<double> costs = written_out(row_loss, column_loss);
    const double optimum = total(costs, assign_dense(costs));
    const StoredLosses<double> losses(row_loss, column_loss);
    CHECK(assign_table(losses, 0, 2).cost == optimum);
    EpsilonScaling scaling(losses, LossSummary(losses, 2), 2);
    for (const double tolerance : {0.2, 1e-2, 0.0}) {
      const TableSolution solution = scaling.refine(tolerance).value_or(TableSolution{});
      REQUIRE(static_cast<Index>(solution.cells.size()) == n_words);
      CHECK(all_differ(solution.cells));
      CHECK(solution.cost == total(costs, solution.cells));
      CHECK(solution.cost - solution.gap <= optimum + 1e-9);
      CHECK(solution.gap <= tolerance * solution.cost);
    }
  }
}

}  // namespace lightkern
