// Checkpoints are Python's own, but lie in the same container as models.
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/results.hpp"
#include "lightrnn/runtime/file/model_content.hpp"
#include "lightrnn/runtime/file/tensor_file.hpp"

namespace lightkern::bindings {
namespace tensor_bindings {
namespace {

using lightrnn::Bytes;
using lightrnn::Tensor;

Bytes bytes_in(std::string_view data) { return Bytes::borrowing(data.data(), data.size()); }

// Safetensors' "F32" is NumPy's "float32", and so on.
py::dtype numpy_type(const std::string& type) {
  const char* kind = type[0] == 'F' ? "float" : type[0] == 'I' ? "int" : "uint";
  return py::dtype(kind + type.substr(1));
}

std::string stored_type(const py::dtype& type) {
  require(type.kind() == 'f' || type.kind() == 'i' || type.kind() == 'u', "a tensor must hold real numbers");
  return (type.kind() == 'f' ? "F" : type.kind() == 'i' ? "I" : "U") + std::to_string(8 * type.itemsize());
}

std::size_t header_end(std::string_view start, py::handle name, const std::string& kind) {
  return value_of(lightrnn::header_end(bytes_in(start), utf8_of(name), kind));
}

std::string read_metadata(std::string_view start, py::handle name, const std::string& kind) {
  return value_of(lightrnn::read_metadata(bytes_in(start), utf8_of(name), kind));
}

py::tuple read_arrays(std::string_view data, py::handle name) {
  const std::string shown_name = utf8_of(name);
  const auto file =
      value_of(run_released([&] { return lightrnn::read_tensors(bytes_in(data), shown_name); }));
  py::dict arrays;
  for (const Tensor& tensor : file.tensors) {
    arrays[py::str(tensor.name)] = py::array(numpy_type(tensor.type), tensor.shape, tensor.bytes.data);
  }
  return py::make_tuple(arrays, file.metadata);
}

py::bytes write_arrays(const py::dict& arrays, std::string_view content) {
  std::vector<Tensor> tensors;
  for (const auto& [name, value] : arrays) {
    require(py::isinstance<py::array>(value), "a tensor must be an array");
    const auto array = py::reinterpret_borrow<py::array>(value);
    const auto flags = static_cast<unsigned>(array.flags());
    require((flags & unsigned{py::array::c_style}) != 0, "a tensor must be C-contiguous");
    tensors.push_back({utf8_of(name),
                       stored_type(array.dtype()),
                       {array.shape(), array.shape() + array.ndim()},
                       Bytes::borrowing(static_cast<const char*>(array.data()), array.nbytes())});
  }
  return python_bytes(
      run_released([&] { return lightrnn::write_tensors(tensors, content, lightrnn::kPlainFormat); }));
}

void check_history(std::string_view history) {
  if (const auto error = lightrnn::check_history(history)) raise_value_error(*error);
}

}  // namespace
}  // namespace tensor_bindings

void register_tensor_files(py::module_& module) {
  using py::literals::operator""_a;
  module.attr("LENGTH_BYTES") = lightrnn::kLengthBytes;
  module.def("header_end", tensor_bindings::header_end, "start"_a, "name"_a, "kind"_a);
  module.def("read_metadata", tensor_bindings::read_metadata, "start"_a, "name"_a, "kind"_a);
  module.def("read_tensors", tensor_bindings::read_arrays, "data"_a, "name"_a);
  module.def("write_tensors", tensor_bindings::write_arrays, "tensors"_a, "content"_a);
  module.def("check_history", tensor_bindings::check_history, "history"_a);
}

}  // namespace lightkern::bindings
