#pragma once

#include <algorithm>

#include "common/matrix.hpp"
#include "common/unroll.hpp"

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace lightkern {

// As many numbers as one vector register holds.
template <class T>
using Pack = Eigen::Array<T, Eigen::internal::packet_traits<T>::size, 1>;

template <class T>
struct WholePack {
  Index at;
  Pack<T> load(const T* values, T /*padding*/ = 0) const { return Pack<T>::Map(values + at); }
  void store(T* values, const Pack<T>& pack) const { Pack<T>::Map(values + at) = pack; }
};

template <class T>
struct LastPack {
  Index at, count;
  Pack<T> load(const T* values, T padding = 0) const {
    Pack<T> pack = Pack<T>::Constant(padding);
    std::copy_n(values + at, count, pack.data());
    return pack;
  }
  void store(T* values, const Pack<T>& pack) const { std::copy_n(pack.data(), count, values + at); }
};

// Calls body(pack) along n numbers, to fuse several array operations in one loop. Unlike Eigen's
// own loops, it rounds the same wherever the arrays lie in memory.
template <class T, class Body>
#ifdef __GNUC__
[[gnu::flatten]]
#endif
void for_each_pack(Index n, const Body& body) {
  constexpr Index kSize = Pack<T>::SizeAtCompileTime;
  Index at = 0;
  for (; at + kSize <= n; at += kSize) body(WholePack<T>{at});
  if (at < n) body(LastPack<T>{at, n - at});
}

template <class T>
void add_to(T* sums, const T* values, Index n) {
  for (Index index = 0; index < n; ++index) sums[index] += values[index];
}

// Treats denormal numbers as zero on this thread while it lives. Vanishing gradients are full of
// them, and x86 CPUs handle them many times slower.
class FlushDenormals {
 public:
#if defined(__x86_64__) || defined(_M_X64)
  FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
#else
  FlushDenormals() : saved_(0) {}
#endif
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  [[maybe_unused]] unsigned saved_;
};

}  // namespace lightkern
