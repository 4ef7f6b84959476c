// A model as a file, and back. docs/reference/file-format.md describes the formats.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lightrnn/runtime/bytes.hpp"
#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::lightrnn {

struct LoadOptions {
  std::optional<Precision> precision;  // of the arithmetic; by default, that of the file's matrices
  // If given, it is asked before the network is built, with about the bytes that this will take.
  std::function<bool(std::uint64_t)> has_room;
};

struct SaveOptions {
  Precision precision = Precision::float32;  // of the matrices
  bool compact = false;
};

// Any bytes are safe. The model may go on using them where they lie. Messages call the file `name`.
Result<LanguageModel> read_model(const Bytes& bytes, const std::string& name,
                                 const LoadOptions& options = {});
Result<std::vector<std::uint8_t>> write_model(const LanguageModel& model, const SaveOptions& options);

}  // namespace lightkern::lightrnn
