#pragma once

#ifdef __GNUC__
// Unless the loops over a kernel's accumulators unroll early, GCC keeps them in memory.
#define LIGHTKERN_UNROLL _Pragma("GCC unroll 8")
#else
#define LIGHTKERN_UNROLL
#endif

#if defined(__GNUC__) && !defined(__clang__)
// GCC unrolls a short loop of constant length before it would vectorise it, and then fails to.
#define LIGHTKERN_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define LIGHTKERN_KEEP_LOOP
#endif

#if defined(__GNUC__) && defined(__AVX2__)
// It gains a few percent. The other builds go to devices, where the size of the code matters more.
#define LIGHTKERN_UNROLL_HOT_LOOP _Pragma("GCC unroll 4")
#else
#define LIGHTKERN_UNROLL_HOT_LOOP
#endif
