// What the runtime returns, as Python takes it.
#pragma once

#include <cstdint>
#include <vector>

#include "bindings/text.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::bindings {

// The message may hold a file's name, and so a lone surrogate.
[[noreturn]] inline void raise_value_error(const lightrnn::Error& error) {
  py::set_error(PyExc_ValueError, python_text(error.message));
  throw py::error_already_set();
}

template <class T>
T value_of(lightrnn::Result<T> result) {
  if (!result) raise_value_error(result.error());
  return std::move(*result);
}

inline py::bytes python_bytes(const std::vector<std::uint8_t>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace lightkern::bindings
