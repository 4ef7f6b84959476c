// Vector sines and cosines of angles given in turns (angle = 2 pi turns).
//
// Dropping the whole turns is exact at any size, so large angles need no slow path.
// The absolute error is a few units of rounding. Any output may be the array `turns` itself.
#pragma once

#include "common/matrix.hpp"

namespace lightkern {

// cosines[i] = amplitude cos(2 pi turns[i]), and sines likewise, for i < n. amplitude >= 0.
template <class T>
void sincos_turns(const T* turns, T* cosines, T* sines, Index n, T amplitude);

template <class T>
void cos_turns(const T* turns, T* cosines, Index n, T amplitude);

}  // namespace lightkern
