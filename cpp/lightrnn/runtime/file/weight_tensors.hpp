// The weights as a file's tensors, in the plain layout or the compact one.
#pragma once

#include <vector>

#include "lightrnn/network/model.hpp"
#include "lightrnn/runtime/file/named_tensors.hpp"
#include "lightrnn/runtime/memory/mixing.hpp"

namespace lightkern::lightrnn {

// The weights stay where the tensors lie.
Result<StoredWeights> take_weights(NamedTensors& tensors, const Shape& shape, bool compact);
// Null if the file has none.
Result<std::shared_ptr<const Mixing>> take_mixing(NamedTensors& tensors);

// The tensors may point into what they are made from.
void add_mixing(std::vector<Tensor>& tensors, const Mixing& mixing);
void add_weights(std::vector<Tensor>& tensors, const Model& model, Precision precision, bool compact);

}  // namespace lightkern::lightrnn
