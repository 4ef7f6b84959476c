#include "assignment/price_table.hpp"

#include <algorithm>

namespace lightkern {
namespace {

// Once the best cell is known, this many more scans may look for the runner-up.
constexpr int kExtraScans = 2;

}  // namespace

PriceTable::PriceTable(Index n_rows, Index n_columns)
    : by_row_(Lines::Zero(n_columns, n_rows)),
      by_column_(Lines::Zero(n_rows, n_columns)),
      row_floor_(Values::Zero(n_rows)),
      column_floor_(Values::Zero(n_columns)) {}

void PriceTable::assign(const Values& prices) {
  by_row_ = Eigen::Map<const Lines>(prices.data(), by_row_.rows(), by_row_.cols());
  by_column_ = by_row_.transpose();
  for (Index row = 0; row < row_floor_.size(); ++row) {
    row_floor_[row] = (by_row_.col(row) - column_floor_).minCoeff();
  }
  for (Index column = 0; column < column_floor_.size(); ++column) {
    column_floor_[column] = (by_column_.col(column) - row_floor_).minCoeff();
  }
}

void PriceTable::raise(Index cell, double amount) {
  const Index row = cell / by_row_.rows();
  const Index column = cell % by_row_.rows();
  by_row_(column, row) += amount;
  by_column_(row, column) = by_row_(column, row);
  row_floor_[row] = (by_row_.col(row) - column_floor_).minCoeff();
  column_floor_[column] = (by_column_.col(column) - row_floor_).minCoeff();
}

Quote PriceTable::quote(const WordLosses& losses, double slack, Scratch& scratch) const {
  auto& [bounds, unscanned, line] = scratch;
  bounds.rows = losses.rows + row_floor_;
  bounds.columns = losses.columns + column_floor_;
  unscanned = losses;
  Index row = 0;
  Index column = 0;
  double row_bound = bounds.rows.minCoeff(&row);
  double column_bound = bounds.columns.minCoeff(&column);

  double best = kInfinity;
  double second = kInfinity;
  Index best_line = row;
  bool best_is_row = true;
  int extra_scans = 0;
  for (bool scan_row = true; row_bound + column_bound < second - slack; scan_row = !scan_row) {
    if (row_bound + column_bound >= best - slack && ++extra_scans > kExtraScans) {
      break;
    }
    const Index scanned = scan_row ? row : column;
    double value = 0;
    if (scan_row) {
      value = losses.rows[row] + (unscanned.columns + by_row_.col(row)).minCoeff();
      bounds.rows[row] = unscanned.rows[row] = kInfinity;
      row_bound = bounds.rows.minCoeff(&row);
    } else {
      value = losses.columns[column] + (unscanned.rows + by_column_.col(column)).minCoeff();
      bounds.columns[column] = unscanned.columns[column] = kInfinity;
      column_bound = bounds.columns.minCoeff(&column);
    }
    second = std::min(second, std::max(best, value));
    if (value < best) {
      best = value;
      best_line = scanned;
      best_is_row = scan_row;
    }
  }

  // Only the winning line needs a second look, for the cell's place and for its own runner-up.
  line = best_is_row ? losses.columns + by_row_.col(best_line) : losses.rows + by_column_.col(best_line);
  const double line_loss = (best_is_row ? losses.rows : losses.columns)[best_line];
  Index place = 0;
  best = line_loss + line.minCoeff(&place);
  line[place] = kInfinity;
  const Index n_columns = by_row_.rows();
  return {best_is_row ? (best_line * n_columns) + place : (place * n_columns) + best_line, best,
          std::min({second, line_loss + line.minCoeff(), row_bound + column_bound})};
}

}  // namespace lightkern
