#pragma once

#include "bindings/arrays.hpp"
#include "lightrnn/network/word_table.hpp"

namespace lightkern::bindings {

inline lightrnn::Text text_of(const Array<lightrnn::Word>& words) {
  return {words.data(), vector_view(words).size()};
}

// From a frozen dataclass.
inline lightrnn::Shape shape_of(const py::object& shape) {
  const auto size = [&](const char* name) { return shape.attr(name).cast<Index>(); };
  return {size("n_words"),
          size("n_rows"),
          size("n_columns"),
          size("n_dedicated"),
          size("embedding_size"),
          size("hidden_size"),
          size("n_layers"),
          shape.attr("tied").cast<bool>(),
          shape.attr("word_bias").cast<bool>()};
}

}  // namespace lightkern::bindings
