#include "lightrnn/network/layout.hpp"

namespace lightkern::lightrnn {
namespace {

// A bound on the weights, padding included, which cannot itself overflow.
std::int64_t most_weights(const Shape& shape) {
  constexpr std::int64_t kMostPadding = 64;
  const std::int64_t embedding = shape.embedding_size + kMostPadding,
                     hidden = shape.hidden_size + kMostPadding;
  const std::int64_t vectors = 2 * (std::int64_t{shape.n_rows} + shape.n_columns) * embedding;
  return vectors + 5 * hidden * embedding + 8 * hidden * hidden * shape.n_layers + shape.n_words;
}

}  // namespace

const char* shape_fault(const Shape& shape) {
  const auto within = [](std::int64_t value, std::int64_t least, std::int64_t most) {
    return least <= value && value <= most;
  };
  if (!within(shape.n_words, 1, 1'000'000'000)) return "a model has from 1 to 1,000,000,000 words";
  if (!within(shape.hidden_size, 1, 16384) || !within(shape.embedding_size, 1, 16384)) {
    return "hidden_size and embedding_size must be from 1 to 16,384";
  }
  if (!within(shape.n_layers, 1, 16)) return "num_layers must be from 1 to 16";
  if (!within(shape.n_rows, 1, shape.n_words) || !within(shape.n_columns, 1, shape.n_words) ||
      !within(shape.n_dedicated, 0, shape.n_rows) ||
      !within(shape.n_cells(), shape.n_words, std::numeric_limits<std::int32_t>::max())) {
    return "the word table's size does not suit the vocabulary";
  }
  constexpr std::int64_t kMostFloats = std::numeric_limits<Index>::max() / sizeof(float);
  return most_weights(shape) <= kMostFloats ? nullptr : "the model is too large for a 32-bit machine";
}

Layout::Layout(const Shape& sizes) : shape(sizes) {
  require_no(shape_fault(shape));
  const auto take = [&](Index rows, Index cols) {
    const Block block{size, rows, cols};
    size += block.size();
    return block;
  };
  const Index embedding = shape.embedding_size, hidden = shape.hidden_size;
  input_vectors = take(shape.n_symbols(), embedding);
  for (Index layer = 0; layer < shape.n_layers; ++layer) {
    layers.push_back({take(4 * hidden, layer == 0 ? embedding : hidden), take(4 * hidden, hidden), {}});
  }
  projection = take(shape.has_projection() ? embedding : 0, hidden);
  output_vectors = shape.tied ? input_vectors : take(shape.n_symbols(), embedding);
  first_bias = size;
  for (Layer& layer : layers) layer.bias = take(4 * hidden, 1);
  output_bias = take(shape.n_symbols(), 1);
  word_bias = take(shape.word_bias ? shape.n_words : 0, 1);
}

std::vector<std::pair<std::string, Block>> Layout::named_blocks() const {
  std::vector<std::pair<std::string, Block>> blocks;
  const auto add_halves = [&](const char* rows, const char* columns, const Block& block) {
    blocks.emplace_back(rows, block.middle_rows(0, shape.n_rows));
    blocks.emplace_back(columns, block.middle_rows(shape.n_rows, shape.n_columns));
  };
  add_halves("input_rows", "input_columns", input_vectors);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const std::string prefix = "lstm" + std::to_string(index);
    blocks.emplace_back(prefix + "_input", layers[index].input);
    blocks.emplace_back(prefix + "_recurrent", layers[index].recurrent);
    blocks.emplace_back(prefix + "_bias", layers[index].bias);
  }
  if (shape.has_projection()) blocks.emplace_back("projection", projection);
  if (!shape.tied) add_halves("output_rows", "output_columns", output_vectors);
  add_halves("row_bias", "column_bias", output_bias);
  if (shape.word_bias) blocks.emplace_back("word_bias", word_bias);
  return blocks;
}

}  // namespace lightkern::lightrnn
