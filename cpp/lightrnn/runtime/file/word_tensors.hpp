// The vocabulary, the word table and the speller as a file's tensors, in the plain layout or the compact one.
#pragma once

#include <memory>
#include <vector>

#include "lightrnn/runtime/file/named_tensors.hpp"
#include "lightrnn/runtime/words/speller.hpp"

namespace lightkern::lightrnn {

Result<Vocabulary> take_vocabulary(NamedTensors& tensors, Index n_words, bool compact);
Result<WordTable> take_table(NamedTensors& tensors, const Shape& shape, bool compact);
// Null if the file has none.
Result<std::shared_ptr<const Speller>> take_speller(NamedTensors& tensors);

// The tensors may point into what they are made from.
void add_speller(std::vector<Tensor>& tensors, const Speller& speller);
void add_vocabulary(std::vector<Tensor>& tensors, const Vocabulary& vocabulary, bool compact);
void add_table(std::vector<Tensor>& tensors, const WordTable& table, const Shape& shape, bool compact);

}  // namespace lightkern::lightrnn
