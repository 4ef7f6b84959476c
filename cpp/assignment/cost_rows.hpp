#pragma once

#include "assignment/table_losses.hpp"

namespace lightkern {

// A cost matrix whose columns come in blocks of equal width (the last may be short). Within block
// b, a row's costs are block_costs[b] + values[b * block_stride + k]. That describes both a dense
// row and a word's costs in every cell of a table, without ever writing the latter out.
class CostRows {
 public:
  struct Row {
    const double* block_costs;
    const double* values;
    Index block_stride;
  };
  struct Entry {
    double block_cost;
    double value;
  };

  CostRows(Index n_rows, Index n_columns, Index block_width)
      : n_rows_(n_rows), n_columns_(n_columns), block_width_(block_width) {}
  virtual ~CostRows() = default;

  [[nodiscard]] Index n_rows() const { return n_rows_; }
  [[nodiscard]] Index n_columns() const { return n_columns_; }
  [[nodiscard]] Index block_width() const { return block_width_; }
  [[nodiscard]] Index n_blocks() const { return ceil_div(n_columns_, block_width_); }

  // Valid until the next call.
  virtual Row row(Index index) = 0;
  [[nodiscard]] virtual Entry entry(Index row, Index column) const = 0;

 private:
  Index n_rows_;
  Index n_columns_;
  Index block_width_;
};

class DenseRows final : public CostRows {
 public:
  explicit DenseRows(ConstMatrixView<double> costs)
      : CostRows(costs.rows(), costs.cols(), kWidth), costs_(costs), zeros_(Values::Zero(n_blocks())) {}

  Row row(Index index) override { return {zeros_.data(), costs_.row(index).data(), kWidth}; }
  [[nodiscard]] Entry entry(Index row, Index column) const override { return {0, costs_(row, column)}; }

 private:
  static constexpr Index kWidth = 64;
  ConstMatrixView<double> costs_;
  Values zeros_;
};

// Words against cells. If `square`, rows of zeros follow the words, one for each spare cell.
template <typename T>
class TableRows final : public CostRows {
 public:
  TableRows(const StoredLosses<T>& losses, bool square)
      : CostRows(square ? losses.n_cells() : losses.n_words(), losses.n_cells(), losses.n_columns()),
        losses_(losses) {}

  Row row(Index index) override {
    if (index < losses_.n_words()) {
      losses_.read(index, word_);
    } else {
      word_.rows.setZero(losses_.n_rows());
      word_.columns.setZero(losses_.n_columns());
    }
    return {word_.rows.data(), word_.columns.data(), 0};
  }
  [[nodiscard]] Entry entry(Index row, Index column) const override {
    if (row >= losses_.n_words()) {
      return {0, 0};
    }
    return {losses_.row_loss(row, column / block_width()), losses_.column_loss(row, column % block_width())};
  }

 private:
  const StoredLosses<T>& losses_;
  WordLosses word_;
};

}  // namespace lightkern
