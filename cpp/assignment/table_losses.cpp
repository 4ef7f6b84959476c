#include "assignment/table_losses.hpp"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

constexpr Index kWordsPerTask = 48;

bool all_below(const Indexes& indexes, Index limit) {
  return std::all_of(indexes.begin(), indexes.end(),
                     [limit](Index index) { return index >= 0 && index < limit; });
}

}  // namespace

TableLosses::TableLosses(Index n_words, Index n_rows, Index n_columns)
    : n_words_(n_words), n_rows_(n_rows), n_columns_(n_columns) {
  require(n_words <= n_cells(), std::to_string(n_words) + " words do not fit in a table of " +
                                    std::to_string(n_rows) + " x " + std::to_string(n_columns) +
                                    " cells; add rows or columns");
}

void TableLosses::for_each_word(int n_threads,
                                const std::function<void(Index, const WordLosses&, int)>& visit) const {
  std::vector<Batch> batches(n_threads);
  parallel_for(ceil_div(n_words_, kBatchSize), n_threads, [&](Index task, int worker) {
    Batch& batch = batches[worker];
    const Index first = task * kBatchSize;
    batch.words.resize(std::min(kBatchSize, n_words_ - first));
    std::iota(batch.words.begin(), batch.words.end(), first);
    prepare(batch, 1);
    WordLosses losses;
    for (const Index word : batch.words) {
      check_cancelled();
      read(batch, word - first, losses);
      visit(word, losses, worker);
    }
  });
}

template <typename T>
StoredLosses<T>::StoredLosses(ConstMatrixView<T> row_loss, ConstMatrixView<T> column_loss)
    : TableLosses(row_loss.rows(), row_loss.cols(), column_loss.cols()),
      row_loss_(row_loss),
      column_loss_(column_loss) {
  require(row_loss.rows() == column_loss.rows(),
          "row_loss and column_loss need one row for each word, but they have " +
              std::to_string(row_loss.rows()) + " and " + std::to_string(column_loss.rows()));
}

template <typename T>
void StoredLosses<T>::read(Index word, WordLosses& losses) const {
  losses.rows = row_loss_.row(word).transpose().template cast<double>();
  losses.columns = column_loss_.row(word).transpose().template cast<double>();
}

template class StoredLosses<float>;
template class StoredLosses<double>;

FactoredLosses::Factor::Factor(ConstMatrixView<float> vectors) {
  const auto is_ignored = [&](Index feature) { return (vectors.col(feature).array() == 0).all(); };
  Index end = vectors.cols();
  while (first_ < end && is_ignored(first_)) {
    ++first_;
  }
  while (first_ < end && is_ignored(end - 1)) {
    --end;
  }
  width_ = end - first_;
  if (width_ > 0) {
    packed_.pack_transposed(vectors.middleCols(first_, width_));
  }
}

void FactoredLosses::Factor::apply(ConstMatrixView<float> features, MatrixView<float> losses) const {
  if (width_ > 0) {
    multiply<float>(features.middleCols(first_, width_), packed_, losses, Write::assign);
  } else {
    losses.setZero();
  }
}

FactoredLosses::FactoredLosses(ConstMatrixView<float> features, ConstMatrixView<float> row_vectors,
                               ConstMatrixView<float> column_vectors, StayBonus stay)
    : TableLosses(features.rows(), row_vectors.rows(), column_vectors.rows()),
      features_(features),
      rows_(row_vectors),
      columns_(column_vectors),
      stay_(std::move(stay)) {
  require(row_vectors.cols() == features.cols() && column_vectors.cols() == features.cols(),
          "features, row_vectors and column_vectors must have the same width");
  const auto size = stay_.bonus.size();
  require(stay_.rows.size() == size && stay_.columns.size() == size &&
              (size == 0 || static_cast<Index>(size) == n_words()),
          "stay needs a row, a column and a bonus for each word");
  require(all_below(stay_.rows, n_rows()) && all_below(stay_.columns, n_columns()),
          "stay names a cell outside the table");
}

void FactoredLosses::compute(ConstMatrixView<float> features, MatrixView<float> losses) const {
  rows_.apply(features, losses.leftCols(n_rows()));
  columns_.apply(features, losses.rightCols(n_columns()));
}

void FactoredLosses::grant_bonus(Index word, float* losses) const {
  if (!stay_.bonus.empty()) {
    losses[stay_.rows[word]] -= stay_.bonus[word];
    losses[n_rows() + stay_.columns[word]] -= stay_.bonus[word];
  }
}

void FactoredLosses::prepare(Batch& batch, int n_threads) const {
  batch.features.resize(kBatchSize, features_.cols());
  batch.losses.resize(kBatchSize, n_rows() + n_columns());
  const auto size = static_cast<Index>(batch.words.size());
  parallel_for(ceil_div(size, kWordsPerTask), n_threads, [&](Index task, int) {
    const Index first = task * kWordsPerTask;
    const Index count = std::min(kWordsPerTask, size - first);
    for (Index slot = first; slot < first + count; ++slot) {
      batch.features.row(slot) = features_.row(batch.words[slot]);
    }
    compute(batch.features.middleRows(first, count), batch.losses.middleRows(first, count));
    for (Index slot = first; slot < first + count; ++slot) {
      grant_bonus(batch.words[slot], batch.losses.row(slot).data());
    }
  });
}

void FactoredLosses::read(const Batch& batch, Index slot, WordLosses& losses) const {
  losses.rows = batch.losses.row(slot).head(n_rows()).transpose().cast<double>();
  losses.columns = batch.losses.row(slot).tail(n_columns()).transpose().cast<double>();
}

Matrix<float> FactoredLosses::tabulate(int n_threads) const {
  Matrix<float> losses(n_words(), n_rows() + n_columns());
  parallel_for(ceil_div(n_words(), kBatchSize), n_threads, [&](Index task, int) {
    check_cancelled();
    const Index first = task * kBatchSize;
    const Index count = std::min(kBatchSize, n_words() - first);
    compute(features_.middleRows(first, count), losses.middleRows(first, count));
    for (Index word = first; word < first + count; ++word) {
      grant_bonus(word, losses.row(word).data());
    }
  });
  return losses;
}

}  // namespace lightkern
