#pragma once

#include "common/avx512.hpp"

#ifdef LIGHTKERN_AVX512
namespace lightkern::avx512 {

// A panel of the AVX2 build is as wide as one register here, and both kernels add in the same order.
// So this one changes no result.
//
// Some rows of the left side against `panels`, which are one depth block of a `PackedMatrix`.
template <class T>
void multiply_block(const T* left, Index row_step, Index depth_step, Index depth, const T* panels,
                    MatrixView<T> out, bool add);

}  // namespace lightkern::avx512
#endif
