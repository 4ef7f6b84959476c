#pragma once

#include <functional>
#include <vector>

#include "common/matrix.hpp"
#include "common/product.hpp"

namespace lightkern {

using Values = Eigen::ArrayXd;
using Indexes = std::vector<Index>;

// One word's losses: in cell (i, j) it costs rows[i] + columns[j].
struct WordLosses {
  Values rows;
  Values columns;
};

// The losses of every word, which need not all be in memory at once.
class TableLosses {
 public:
  // Up to kBatchSize words, made ready to read. Each thread has its own.
  static constexpr Index kBatchSize = 192;
  struct Batch {
    Indexes words;
    Matrix<float> features;
    Matrix<float> losses;
  };

  TableLosses(Index n_words, Index n_rows, Index n_columns);
  virtual ~TableLosses() = default;

  [[nodiscard]] Index n_words() const { return n_words_; }
  [[nodiscard]] Index n_rows() const { return n_rows_; }
  [[nodiscard]] Index n_columns() const { return n_columns_; }
  [[nodiscard]] Index n_cells() const { return n_rows_ * n_columns_; }

  virtual void prepare(Batch& batch, int n_threads) const = 0;
  virtual void read(const Batch& batch, Index slot, WordLosses& losses) const = 0;

  // Calls visit(word, its losses, worker) for every word, in parallel.
  void for_each_word(int n_threads, const std::function<void(Index, const WordLosses&, int)>& visit) const;

 private:
  Index n_words_;
  Index n_rows_;
  Index n_columns_;
};

// Losses held as two matrices, words x rows and words x columns.
template <typename T>
class StoredLosses final : public TableLosses {
 public:
  StoredLosses(ConstMatrixView<T> row_loss, ConstMatrixView<T> column_loss);

  void prepare(Batch& /*batch*/, int /*n_threads*/) const override {}
  void read(const Batch& batch, Index slot, WordLosses& losses) const override {
    read(batch.words[slot], losses);
  }
  void read(Index word, WordLosses& losses) const;

  [[nodiscard]] double row_loss(Index word, Index row) const { return row_loss_(word, row); }
  [[nodiscard]] double column_loss(Index word, Index column) const { return column_loss_(word, column); }

 private:
  ConstMatrixView<T> row_loss_;
  ConstMatrixView<T> column_loss_;
};

// What each word saves by keeping its present row, and again its present column. May be empty.
struct StayBonus {
  Indexes rows;
  Indexes columns;
  std::vector<float> bonus;
};

// Losses that are products of a word's features with one vector for each row and column.
class FactoredLosses final : public TableLosses {
 public:
  FactoredLosses(ConstMatrixView<float> features, ConstMatrixView<float> row_vectors,
                 ConstMatrixView<float> column_vectors, StayBonus stay);

  void prepare(Batch& batch, int n_threads) const override;
  void read(const Batch& batch, Index slot, WordLosses& losses) const override;

  // Every word's row losses, followed by its column losses.
  [[nodiscard]] Matrix<float> tabulate(int n_threads) const;

 private:
  // Vectors packed for the product, less the features at either end that all of them ignore.
  class Factor {
   public:
    explicit Factor(ConstMatrixView<float> vectors);
    void apply(ConstMatrixView<float> features, MatrixView<float> losses) const;

   private:
    Index first_ = 0;
    Index width_ = 0;
    PackedMatrix<float> packed_;
  };

  void compute(ConstMatrixView<float> features, MatrixView<float> losses) const;
  void grant_bonus(Index word, float* losses) const;

  ConstMatrixView<float> features_;
  Factor rows_;
  Factor columns_;
  StayBonus stay_;
};

}  // namespace lightkern
