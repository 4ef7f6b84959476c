// What a model file says in JSON: its metadata's "content".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/result.hpp"

namespace lightkern::lightrnn {

struct ModelContent {
  Shape shape;
  Tokenizer tokenizer;
  std::string arguments, history;  // JSON
};

// `metadata` is that of a TensorFile. Messages call the file `name`.
Result<ModelContent> read_content(std::string_view metadata, const std::string& name);
Result<std::string> write_content(const LanguageModel& model);

// What is wrong with `history`, unless it is a JSON list of records as training writes them.
std::optional<Error> check_history(std::string_view history);

// For a file whose checksum is true, but whose content is not sound.
Error invalid_model(const std::string& name, const Error& cause);

}  // namespace lightkern::lightrnn
