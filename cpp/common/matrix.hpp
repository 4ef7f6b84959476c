#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <string>

static_assert(EIGEN_MAJOR_VERSION >= 5, "lightkern needs Eigen 5.0 or later");

namespace lightkern {

using Index = Eigen::Index;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

// Views of row-major memory, whose rows may be spaced apart.
template <class T>
using MatrixView = Eigen::Ref<Matrix<T>, 0, Eigen::OuterStride<>>;
template <class T>
using ConstMatrixView = Eigen::Ref<const Matrix<T>, 0, Eigen::OuterStride<>>;

// Keeps an argument out of template deduction, so that any Eigen expression converts to a view.
template <class T>
struct Identity {
  using Type = T;
};
template <class T>
using Given = typename Identity<T>::Type;

// Checks a caller's input. Python sees a ValueError. A build without exceptions aborts, so whatever a
// user or a file can get wrong there is checked first, by a function that returns its fault.
inline void require(bool condition, const char* message) {
  if (condition) return;
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw std::invalid_argument(message);
#else
  std::fputs(message, stderr);
  std::abort();
#endif
}
inline void require_no(const char* fault) { require(fault == nullptr, fault); }
inline void require(bool condition, const std::string& message) { require(condition, message.c_str()); }

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }

}  // namespace lightkern
