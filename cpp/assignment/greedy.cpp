#include "assignment/greedy.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

using Line = Eigen::Array<float, 1, Eigen::Dynamic>;
using LineView = Eigen::Map<const Line>;

constexpr float kClosed = std::numeric_limits<float>::infinity();

// The free cells, seen along the rows or along the columns. A mask is added to losses, and so holds 0 for
// what is open and infinity for what is not.
class FreeCells {
 public:
  struct Choice {
    Index line;
    Index place;
    float loss;
  };

  FreeCells(Index n_lines, Index length)
      : cell_masks_(Matrix<float>::Zero(n_lines, length)),
        line_masks_(Line::Zero(n_lines)),
        n_free_(n_lines, length) {}

  [[nodiscard]] bool is_free(Index line, Index place) const { return cell_masks_(line, place) == 0; }

  void take(Index line, Index place) {
    cell_masks_(line, place) = kClosed;
    if (--n_free_[line] == 0) line_masks_[line] = kClosed;
  }

  // The best free place in the best line that has one.
  Choice choose(const LineView& line_losses, const LineView& place_losses) {
    const Index line = lowest(line_losses, line_masks_.data());
    const Index place = lowest(place_losses, cell_masks_.row(line).data());
    return {line, place, line_losses[line] + place_losses[place]};
  }

 private:
  Index lowest(const LineView& losses, const float* mask) {
    auto masked = scratch_.head(losses.size());
    masked = losses + LineView(mask, losses.size());
    return std::find(masked.data(), masked.data() + masked.size(), masked.minCoeff()) - masked.data();
  }

  Matrix<float> cell_masks_;
  Line line_masks_;
  Indexes n_free_;
  Line scratch_ = Line::Zero(std::max(cell_masks_.rows(), cell_masks_.cols()));
};

}  // namespace

Indexes assign_greedily(const FactoredLosses& losses, const Indexes& taken, int n_threads) {
  const Index n_rows = losses.n_rows();
  const Index n_columns = losses.n_columns();
  require(losses.n_words() + static_cast<Index>(taken.size()) <= losses.n_cells(),
          "the words do not fit in the cells that are left");
  FreeCells by_row(n_rows, n_columns);
  FreeCells by_column(n_columns, n_rows);
  const auto take = [&](Index row, Index column) {
    by_row.take(row, column);
    by_column.take(column, row);
    return (row * n_columns) + column;
  };
  for (const Index cell : taken) {
    require(0 <= cell && cell < losses.n_cells() && by_row.is_free(cell / n_columns, cell % n_columns),
            "a taken cell lies outside the table, or is named twice");
    take(cell / n_columns, cell % n_columns);
  }

  Indexes cells(losses.n_words());
  TableLosses::Batch batch;
  for (Index first = 0; first < losses.n_words(); first += TableLosses::kBatchSize) {
    check_cancelled();
    batch.words.resize(std::min(TableLosses::kBatchSize, losses.n_words() - first));
    std::iota(batch.words.begin(), batch.words.end(), first);
    losses.prepare(batch, n_threads);
    for (const Index word : batch.words) {
      const auto word_losses = batch.losses.row(word - first);
      require(std::isfinite(word_losses.sum()), "the losses are not finite; rescale the features");
      const LineView in_rows(word_losses.data(), n_rows);
      const LineView in_columns(word_losses.data() + n_rows, n_columns);
      const FreeCells::Choice row_first = by_row.choose(in_rows, in_columns);
      const FreeCells::Choice column_first = by_column.choose(in_columns, in_rows);
      cells[word] = row_first.loss <= column_first.loss ? take(row_first.line, row_first.place)
                                                        : take(column_first.place, column_first.line);
    }
  }
  return cells;
}

}  // namespace lightkern
