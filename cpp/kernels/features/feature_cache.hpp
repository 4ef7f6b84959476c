// Random access to shifted features within a memory budget.
#pragma once

#include <functional>
#include <vector>

#include "kernels/features/feature_rows.hpp"

namespace lightkern {

// Keeps as many rows as fit in `storage`, and recomputes the others on demand, to the same bits.
// Features are held in float32, whose rounding is far below the error of sampling them.
class FeatureCache {
 public:
  // One reader's rows.
  struct Batch {
    std::vector<const float*> rows;
    std::vector<Index> missing;
    Matrix<float> recomputed;
  };

  // Borrows `rows` and `storage`.
  template <class T>
  FeatureCache(const FeatureRows<T>& rows, const Vector<double>& shift, MatrixView<float> storage,
               int n_threads);

  Index n_rows() const { return n_rows_; }
  Index n_components() const { return storage_.cols(); }

  // Points batch.rows at features - shift of the chosen rows. Threads may call it at once.
  void fetch(const Index* chosen, Index count, Batch& batch, int n_threads) const;

 private:
  void compute(const std::vector<Index>& chosen, MatrixView<float> out, int n_threads) const;

  Index n_rows_;
  MatrixView<float> storage_;
  std::function<void(const Index*, MatrixView<float>)> map_;
};

}  // namespace lightkern
