#include "kernels/features/feature_cache.hpp"

#include <algorithm>
#include <numeric>

#include "common/parallel.hpp"

namespace lightkern {

template <class T>
FeatureCache::FeatureCache(const FeatureRows<T>& rows, const Vector<double>& shift, MatrixView<float> storage,
                           int n_threads)
    : n_rows_(rows.n_rows()), storage_(storage) {
  require(shift.size() == rows.n_components() && storage.cols() == shift.size() && storage.rows() <= n_rows_,
          "the shift and the storage do not fit the features");
  const Eigen::RowVectorX<T> offset = shift.transpose().template cast<T>();
  map_ = [&rows, offset](const Index* chosen, MatrixView<float> out) {
    thread_local Matrix<T> features;
    if (features.rows() < out.rows() || features.cols() != out.cols())
      features.resize(out.rows(), out.cols());
    rows.map_chosen(chosen, features.topRows(out.rows()));
    for (Index i = 0; i < out.rows(); ++i) out.row(i) = (features.row(i) - offset).template cast<float>();
  };
  std::vector<Index> kept(storage.rows());
  std::iota(kept.begin(), kept.end(), 0);
  compute(kept, storage, n_threads);
}

void FeatureCache::compute(const std::vector<Index>& chosen, MatrixView<float> out, int n_threads) const {
  constexpr Index kBlockRows = 96;
  parallel_for(ceil_div(out.rows(), kBlockRows), n_threads, [&](Index task, int) {
    const Index begin = task * kBlockRows;
    map_(chosen.data() + begin, out.middleRows(begin, std::min(kBlockRows, out.rows() - begin)));
  });
}

void FeatureCache::fetch(const Index* chosen, Index count, Batch& batch, int n_threads) const {
  batch.rows.clear();
  batch.missing.clear();
  if (storage_.rows() < n_rows_ && batch.recomputed.rows() < count)
    batch.recomputed.resize(count, n_components());
  for (Index i = 0; i < count; ++i) {
    if (chosen[i] < storage_.rows()) {
      batch.rows.push_back(storage_.row(chosen[i]).data());
    } else {
      batch.rows.push_back(batch.recomputed.row(static_cast<Index>(batch.missing.size())).data());
      batch.missing.push_back(chosen[i]);
    }
  }
  if (batch.missing.empty()) return;
  compute(batch.missing, batch.recomputed.topRows(static_cast<Index>(batch.missing.size())), n_threads);
}

template FeatureCache::FeatureCache(const FeatureRows<float>&, const Vector<double>&, MatrixView<float>, int);
template FeatureCache::FeatureCache(const FeatureRows<double>&, const Vector<double>&, MatrixView<float>,
                                    int);

}  // namespace lightkern
