#include "kernels/features/sincos.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "common/avx512.hpp"
#include "common/unroll.hpp"

namespace lightkern {
namespace {

namespace simd = Eigen::internal;

// Chebyshev fits of sin(pi r) / r and cos(pi r) in r^2, for |r| <= 1/2; highest power first.
template <class T>
struct HalfAngle;

template <>
struct HalfAngle<float> {
  static constexpr std::array<double, 5> sine{0.07765591227601387, -0.5982904112834275, 2.550077386528912,
                                              -5.167710076668315, 3.1415926400772034};
  static constexpr std::array<double, 5> cosine{0.21968242357537815, -1.331872972787485, 4.058410790762598,
                                                -4.934792802489459, 0.9999999530275123};
};

template <>
struct HalfAngle<double> {
  static constexpr std::array<double, 9> sine{
      7.697826768224191e-07, -2.1903497074626018e-05, 0.0004662998161898394,
      -0.007370430505916944, 0.0821458865731029,      -0.5992645293189447,
      2.5501640398773007,    -5.167712780049969,      3.141592653589793};
  static constexpr std::array<double, 9> cosine{
      4.149564353942586e-06, -0.00010456655338748738, 0.0019295562724817132,
      -0.025806888737002202, 0.23533063012953284,     -1.335262768843447,
      4.058712126416497,     -4.934802200544676,      1.0};
};

// With S and C the sine and cosine of half the angle, each times sqrt(2a):
// a sin = S C, and a cos = a - S^2.
template <class T, bool WithSines>
class Evaluator {
 public:
  using Packet = typename simd::packet_traits<T>::type;
  static constexpr Index width = simd::packet_traits<T>::size;

  explicit Evaluator(T amplitude) : amplitude_(amplitude) {
    const double factor = std::sqrt(2.0 * amplitude);
    for (std::size_t k = 0; k < kTerms; ++k) {
      sine_[k] = static_cast<T>(factor * HalfAngle<T>::sine[k]);
      cosine_[k] = static_cast<T>(factor * HalfAngle<T>::cosine[k]);
    }
  }

  void run(const T* turns, T* cosines, T* sines, Index n, TurnRows rows) const {
    for (Index row = 0; row < rows.count; ++row) {
      one_row(turns + row * rows.turns_step, cosines + row * rows.out_step, sines + row * rows.out_step, n);
    }
  }

 private:
  static constexpr std::size_t kTerms = HalfAngle<T>::sine.size();

  static EIGEN_ALWAYS_INLINE Packet horner(const std::array<T, kTerms>& terms, Packet x) {
    Packet sum = simd::pset1<Packet>(terms[0]);
    LIGHTKERN_UNROLL
    for (std::size_t k = 1; k < kTerms; ++k) {
      sum = simd::pmadd(sum, x, simd::pset1<Packet>(terms[k]));
    }
    return sum;
  }

  EIGEN_ALWAYS_INLINE void packet(Packet turns, T* cosines, [[maybe_unused]] T* sines) const {
    const Packet rest = simd::psub(turns, simd::print(turns));
    const Packet square = simd::pmul(rest, rest);
    const Packet half_sine = simd::pmul(rest, horner(sine_, square));
    const Packet half_cosine = horner(cosine_, square);
    simd::pstoreu(cosines, simd::pnmadd(half_sine, half_sine, simd::pset1<Packet>(amplitude_)));
    if constexpr (WithSines) {
      simd::pstoreu(sines, simd::pmul(half_sine, half_cosine));
    }
  }

  EIGEN_ALWAYS_INLINE void one_row(const T* turns, T* cosines, T* sines, Index n) const {
#ifdef LIGHTKERN_AVX512
    if (avx512::is_supported()) return wide_row(turns, cosines, sines, n);
#endif
    if (n < width) return short_row(turns, cosines, sines, n);
    long_row(turns, cosines, sines, n);
  }

  // The last packet may overlap the one before it. It is read first, as the output may be the input.
  EIGEN_ALWAYS_INLINE void long_row(const T* turns, T* cosines, T* sines, Index n) const {
    const Index last = n - width;
    const auto last_turns = simd::ploadu<Packet>(turns + last);
    for (Index i = 0; i < last; i += width) packet(simd::ploadu<Packet>(turns + i), cosines + i, sines + i);
    packet(last_turns, cosines + last, sines + last);
  }

  // It takes the same arithmetic, so a value does not depend on its position.
  void short_row(const T* turns, T* cosines, T* sines, Index n) const {
    std::array<T, width> padded{}, padded_sines{};
    std::copy_n(turns, n, padded.begin());
    packet(simd::ploadu<Packet>(padded.data()), padded.data(), padded_sines.data());
    std::copy_n(padded.begin(), n, cosines);
    if constexpr (WithSines) {
      std::copy_n(padded_sines.begin(), n, sines);
    }
  }

#ifdef LIGHTKERN_AVX512
  // The steps of `packet`, in the same order, and so with the same bits.
  LIGHTKERN_WIDE void wide_row(const T* turns, T* cosines, [[maybe_unused]] T* sines, Index n) const {
    using namespace avx512;
    for (Index i = 0; i < n; i += kLanes<T>) {
      const Mask lanes = lanes_for<T>(n - i);
      const auto whole = load(turns + i, lanes);
      const auto rest = whole - nearest_whole(whole), square = rest * rest;
      auto half_sine = broadcast(sine_[0]), half_cosine = broadcast(cosine_[0]);
      LIGHTKERN_UNROLL
      for (std::size_t k = 1; k < kTerms; ++k) {
        half_sine = multiply_add(half_sine, square, broadcast(sine_[k]));
        half_cosine = multiply_add(half_cosine, square, broadcast(cosine_[k]));
      }
      half_sine *= rest;
      store(cosines + i, multiply_add(-half_sine, half_sine, broadcast(amplitude_)), lanes);
      if constexpr (WithSines) {
        store(sines + i, half_sine * half_cosine, lanes);
      }
    }
  }
#endif

  T amplitude_;
  std::array<T, kTerms> sine_{};
  std::array<T, kTerms> cosine_{};
};

}  // namespace

template <class T>
void sincos_turns(const T* turns, T* cosines, T* sines, Index n, T amplitude, TurnRows rows) {
  Evaluator<T, true>(amplitude).run(turns, cosines, sines, n, rows);
}

template <class T>
void cos_turns(const T* turns, T* cosines, Index n, T amplitude, TurnRows rows) {
  Evaluator<T, false>(amplitude).run(turns, cosines, /*never written*/ cosines, n, rows);
}

template void sincos_turns(const float*, float*, float*, Index, float, TurnRows);
template void sincos_turns(const double*, double*, double*, Index, double, TurnRows);
template void cos_turns(const float*, float*, Index, float, TurnRows);
template void cos_turns(const double*, double*, Index, double, TurnRows);

}  // namespace lightkern
