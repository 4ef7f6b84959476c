// A memory as a file, and back. docs/reference/file-format.md describes the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lightrnn/runtime/bytes.hpp"
#include "lightrnn/runtime/memory/memory.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::lightrnn {

std::vector<std::uint8_t> write_memory(const Memory& memory);

// The file holds words as text, so any model that splits text in the same way may take it over. Any bytes
// are safe, and none is used afterwards. Messages call the file `name`.
Result<Memory> read_memory(const Bytes& bytes, const std::string& name, const LanguageModel& model);

}  // namespace lightkern::lightrnn
