#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lightrnn/runtime/file/tensor_file.hpp"

namespace lightkern::lightrnn {

using TensorShape = std::vector<std::uint64_t>;

// A file's tensors, to be taken one by one. Whatever is left at the end does not belong to the model.
class NamedTensors {
 public:
  explicit NamedTensors(std::vector<Tensor> tensors) : left_(std::move(tensors)) {}

  bool has(const std::string& name, const char* type) const;
  // Its bytes, if it has this type and shape. Without a shape, any vector will do.
  Result<Bytes> take(const std::string& name, const char* type, const std::optional<TensorShape>& shape = {});
  std::optional<Error> check_none_left() const;

 private:
  std::vector<Tensor> left_;
};

}  // namespace lightkern::lightrnn
