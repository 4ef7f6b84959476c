#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/released_gil.hpp"
#include "common/cancellation.hpp"
#include "common/matrix.hpp"

namespace lightkern::bindings {

namespace py = pybind11;

// Declare such arguments with .noconvert(), so that no array is copied unseen.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
Eigen::Map<const Matrix<T>> matrix_view(const Array<T>& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
Eigen::Map<Matrix<T>> mutable_matrix_view(Array<T>& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

template <class T>
Eigen::Map<const Vector<T>> vector_view(const Array<T>& array) {
  require(array.ndim() == 1, "expected a one-dimensional array");
  return {array.data(), array.shape(0)};
}

template <class T>
Eigen::Map<Vector<T>> mutable_vector_view(Array<T>& array) {
  require(array.ndim() == 1, "expected a one-dimensional array");
  return {array.mutable_data(), array.shape(0)};
}

// Returns job(), run without the GIL. If a Python signal handler raises meanwhile, as Ctrl-C's
// does, the job is cancelled and that exception goes on.
template <class Job>
auto run_released(const Job& job) {
  const auto released = [&] {
    ReleasedGil gil;
    Cancellation cancellation([&gil] { return gil.signal_handler_raised(); });
    const CancellationScope scope(&cancellation);
    return job();
  };
  try {
    if constexpr (std::is_void_v<decltype(job())>) {
      released();
      if (PyErr_Occurred() == nullptr) return;
    } else {
      auto result = released();
      if (PyErr_Occurred() == nullptr) return result;
    }
  } catch (...) {
    if (PyErr_Occurred() == nullptr) throw;
  }
  throw py::error_already_set();
}

}  // namespace lightkern::bindings
