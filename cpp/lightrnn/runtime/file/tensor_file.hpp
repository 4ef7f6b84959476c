// The container of models, checkpoints and memories: a safetensors file whose metadata has a version and a
// checksum.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lightrnn/runtime/bytes.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::lightrnn {

// A file gets the lowest version that can hold it, so that older releases read all that they can.
constexpr int kPlainFormat = 1, kCompactFormat = 2, kNewestFormat = kCompactFormat;

struct Tensor {
  std::string name;
  std::string type;  // as safetensors names it: "F32", "I8" and so on
  std::vector<std::uint64_t> shape;
  Bytes bytes;  // row-major, and aligned for the type
};

struct TensorFile {
  int version;
  std::string metadata;  // JSON: an object with "sha256", "version" and "content"
  std::vector<Tensor> tensors;
};

// A file starts with this many bytes, which give the length of its header.
constexpr std::size_t kLengthBytes = 8;
// Where the header ends, given at least those bytes. With read_metadata, it lets a caller refuse a foreign
// file without reading it all. Messages call the file `name`, and say that it should hold a `kind`.
Result<std::size_t> header_end(const Bytes& start, const std::string& name,
                               const std::string& kind = "model");
// A TensorFile's metadata from the header alone, so unchecked.
Result<std::string> read_metadata(const Bytes& start, const std::string& name,
                                  const std::string& kind = "model");

// Checks the whole file. Any bytes are safe, and the tensors point into them.
Result<TensorFile> read_tensors(const Bytes& file, const std::string& name,
                                const std::string& kind = "model");
// `content` is a JSON object. Names must be distinct, and each tensor's bytes must suit its type and shape.
std::vector<std::uint8_t> write_tensors(const std::vector<Tensor>& tensors, std::string_view content,
                                        int version);

}  // namespace lightkern::lightrnn
