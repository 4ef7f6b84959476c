#include "lightrnn/runtime/file/named_tensors.hpp"

#include <algorithm>

#include "lightrnn/runtime/file/json.hpp"

namespace lightkern::lightrnn {
namespace {

std::string shown_shape(const TensorShape& shape) {
  std::string text;
  for (const std::uint64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "(" + text + ")";
}

}  // namespace

bool NamedTensors::has(const std::string& name, const char* type) const {
  return std::any_of(left_.begin(), left_.end(),
                     [&](const Tensor& tensor) { return tensor.name == name && tensor.type == type; });
}

Result<Bytes> NamedTensors::take(const std::string& name, const char* type,
                                 const std::optional<TensorShape>& shape) {
  const auto found =
      std::find_if(left_.begin(), left_.end(), [&](const Tensor& tensor) { return tensor.name == name; });
  if (found == left_.end()) return Error{"it lacks " + shown(name)};
  const std::string its_tensor = "its tensor " + shown(name);
  if (found->type != type) return Error{its_tensor + " must have type " + type + ", not " + found->type};
  if (shape ? found->shape != *shape : found->shape.size() != 1) {
    return Error{its_tensor + " must have " + (shape ? "shape " + shown_shape(*shape) : "one dimension") +
                 ", not " + shown_shape(found->shape)};
  }
  Bytes bytes = std::move(found->bytes);
  left_.erase(found);
  return bytes;
}

std::optional<Error> NamedTensors::check_none_left() const {
  if (left_.empty()) return std::nullopt;
  return Error{"it holds the unknown tensor " + shown(left_.front().name)};
}

}  // namespace lightkern::lightrnn
