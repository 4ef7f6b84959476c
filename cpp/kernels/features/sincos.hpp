// Vector sines and cosines of angles given in turns (angle = 2 pi turns).
//
// Dropping the whole turns is exact at any size, so large angles need no slow path.
// The absolute error is a few units of rounding. Any output may be the array `turns` itself.
#pragma once

#include "common/matrix.hpp"

namespace lightkern {

// Several rows of angles, each so many values after the last; and likewise their outputs.
struct TurnRows {
  Index count = 1, turns_step = 0, out_step = 0;
};

// cosines[i] = amplitude cos(2 pi turns[i]), and sines likewise, for i < n in each row. amplitude >= 0.
template <class T>
void sincos_turns(const T* turns, T* cosines, T* sines, Index n, T amplitude, TurnRows rows = {});

template <class T>
void cos_turns(const T* turns, T* cosines, Index n, T amplitude, TurnRows rows = {});

}  // namespace lightkern
