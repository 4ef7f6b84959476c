#pragma once

#include "common/matrix.hpp"

// A panel of the AVX2 build is as wide as one AVX-512 register, and both kernels add in the same
// order. So the choice is made at run time, inside one module, and changes no result.
#if defined(__GNUC__) && defined(__AVX2__) && !defined(__AVX512F__)
#define LIGHTKERN_AVX512_PRODUCTS

namespace lightkern::avx512 {

inline bool is_supported() { return __builtin_cpu_supports("avx512f"); }

// Some rows of the left side against `panels`, which are one depth block of a `PackedMatrix`.
template <class T>
void multiply_block(const T* left, Index row_step, Index depth_step, Index depth, const T* panels,
                    MatrixView<T> out, bool add);

}  // namespace lightkern::avx512
#endif
