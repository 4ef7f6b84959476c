// The runtime's only calls to the operating system. They need POSIX.
#pragma once

#include <optional>
#include <string>

#include "lightrnn/runtime/bytes.hpp"
#include "lightrnn/runtime/file/memory_file.hpp"
#include "lightrnn/runtime/file/model_file.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::lightrnn {

// Maps the file, so that processes share its pages. While the model lives, the file may be deleted or
// replaced by a rename, as save_model does, but not written over.
Result<LanguageModel> open_model(const std::string& path, const LoadOptions& options = {});

// Whatever happens, `path` is the old file or the new.
[[nodiscard]] std::optional<Error> save_model(const LanguageModel& model, const std::string& path,
                                              const SaveOptions& options);

Result<Memory> open_memory(const std::string& path, const LanguageModel& model);
[[nodiscard]] std::optional<Error> save_memory(const Memory& memory, const std::string& path);

}  // namespace lightkern::lightrnn
