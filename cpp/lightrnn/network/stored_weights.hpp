#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "lightrnn/network/layout.hpp"

// A network's weights as a file holds them, so that they can be used where the file is mapped.
namespace lightkern::lightrnn {

// One block of weights, borrowed: `values`, or else `integers` and a scale for each row, which
// stand for integer × scale. Biases are `values`, except that the words' may be `shorts` with one scale.
struct StoredBlock {
  const float* values = nullptr;
  const std::int8_t* integers = nullptr;
  const float* scales = nullptr;
  bool is_tiled = false;  // the integers lie as int8/tiles.hpp says, and not row after row
  const std::int16_t* shorts = nullptr;
};

struct StoredWeights {
  std::vector<StoredBlock> blocks;    // one for each of Layout::named_blocks(), in that order
  std::shared_ptr<const void> owner;  // keeps them alive
};

// Takes over a flat buffer in the layout's order.
StoredWeights store_floats(const Layout& layout, std::vector<float> values);

// A stored block, with its sizes.
struct StoredMatrix {
  StoredBlock stored;
  Index rows = 0, cols = 0;

  void copy_row(Index row, float* out) const;
  Matrix<float> to_floats() const;
};

// The stored blocks, by what they do. Tied output vectors are the input vectors' own blocks.
struct WeightsByRole {
  WeightsByRole(const Shape& shape, const StoredWeights& weights);

  struct Layer {
    StoredMatrix input, recurrent;
    const float* bias;
  };

  // The input vector of a row or of a column.
  void copy_input_vector(Index symbol, float* out) const;

  StoredMatrix input_rows, input_columns;
  std::vector<Layer> layers;
  StoredMatrix projection;  // or empty
  StoredMatrix output_rows, output_columns;
  const float *row_bias, *column_bias;
  StoredBlock word_bias;  // empty if the shape has none
};

// A matrix in 8 bits, row after row.
struct RoundedMatrix {
  std::vector<std::int8_t> integers;
  std::vector<float> scales;
};

// Symmetric rounding, with a scale for each row. What it has rounded once, it leaves as it is.
RoundedMatrix round_to_int8(const float* values, Index rows, Index cols);

// Rounds each row of each matrix in a flat buffer to 16-bit integers times a power of two, which a
// NarrowMatrix reads faster. Training ends with this.
void round_to_16_bits(const Layout& layout, float* values);

}  // namespace lightkern::lightrnn
