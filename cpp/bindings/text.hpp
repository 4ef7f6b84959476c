// Strings cross as UTF-8. A lone surrogate, which a Python string may hold, crosses as three bytes.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

namespace lightkern::bindings {

namespace py = pybind11;

inline std::string utf8_of(py::handle text) {
  if (!py::isinstance<py::str>(text)) throw py::type_error("expected a string");
  const auto bytes =
      py::reinterpret_steal<py::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass"));
  if (!bytes) throw py::error_already_set();
  return bytes;
}

inline py::str python_text(std::string_view bytes) {
  const auto size = static_cast<py::ssize_t>(bytes.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
  auto text = py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(bytes.data(), size, "surrogatepass"));
  if (!text) throw py::error_already_set();
  return text;
}

}  // namespace lightkern::bindings
