// The sums that a least-squares fit on features needs, streamed in O(D²) memory.
#pragma once

#include "kernels/features/feature_rows.hpp"

namespace lightkern {

// With A = [features - shift | 1] and W = diag(weights), sets out = Aᵀ W [A | targets].
// The thread count does not change the result. Products use T, so a shift near the features' mean,
// and weights and targets of moderate size, keep their digits.
template <class T>
void weighted_gram(const FeatureRows<T>& rows, const Vector<double>& shift, ConstMatrixView<double> targets,
                   const Eigen::Ref<const Vector<double>>& weights, MatrixView<double> out, int n_threads);

}  // namespace lightkern
