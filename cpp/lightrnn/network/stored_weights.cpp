#include "lightrnn/network/stored_weights.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lightrnn/network/int8/tiles.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr float kLargestInteger = 127;

float largest_magnitude(const float* values, Index n) {
  return Vector<float>::Map(values, n).cwiseAbs().maxCoeff();
}

// With 8 bits in a scale, a restored weight has 15, so a NarrowMatrix can hold it.
float round_up_to_8_bits(float scale) {
  int exponent = 0;
  const float fraction = std::frexp(std::max(scale, std::numeric_limits<float>::min()), &exponent);
  return std::ldexp(std::ceil(256 * fraction), exponent - 8);
}

float choose_scale(const float* row, Index n) {
  const float largest = largest_magnitude(row, n);
  // As a scale is rounded up, a row that was rounded before may reach only 126 of it.
  const float earlier = round_up_to_8_bits(largest / (kLargestInteger - 1));
  const auto is_multiple = [&](float value) { return std::nearbyint(value / earlier) * earlier == value; };
  if (largest == (kLargestInteger - 1) * earlier && std::all_of(row, row + n, is_multiple)) return earlier;
  return round_up_to_8_bits(largest / kLargestInteger);
}

}  // namespace

StoredWeights store_floats(const Layout& layout, std::vector<float> values) {
  require(static_cast<Index>(values.size()) == layout.size, "the weights have another size than the model");
  const auto owner = std::make_shared<const std::vector<float>>(std::move(values));
  StoredWeights stored{{}, owner};
  for (const auto& [name, block] : layout.named_blocks())
    stored.blocks.push_back({owner->data() + block.offset});
  return stored;
}

void StoredMatrix::copy_row(Index row, float* out) const {
  if (stored.shorts != nullptr) {
    *out = *stored.scales * static_cast<float>(stored.shorts[row]);
    return;
  }
  if (stored.integers == nullptr) {
    std::copy_n(stored.values + row * cols, cols, out);
    return;
  }
  const float scale = stored.scales[row];
  if (stored.is_tiled) {
    const std::int8_t* in_tile = stored.integers + int8::tiled_offset(row, 0, cols);
    for (Index first = 0; first < cols; first += int8::kTileColumns, in_tile += int8::kTileBytes) {
      const Index count = std::min<Index>(int8::kTileColumns, cols - first);
      for (Index column = 0; column < count; ++column) out[first + column] = scale * in_tile[column];
    }
  } else {
    const std::int8_t* integers = stored.integers + row * cols;
    for (Index column = 0; column < cols; ++column) out[column] = scale * integers[column];
  }
}

Matrix<float> StoredMatrix::to_floats() const {
  Matrix<float> matrix(rows, cols);
  for (Index row = 0; row < rows; ++row) copy_row(row, &matrix(row, 0));
  return matrix;
}

WeightsByRole::WeightsByRole(const Shape& shape, const StoredWeights& weights) {
  const auto named = Layout(shape).named_blocks();
  require(weights.blocks.size() == named.size(), "the weights have other blocks than the model");
  // These follow the order of named_blocks().
  std::size_t next = 0;
  const auto take_matrix = [&]() -> StoredMatrix {
    const Block& block = named[next].second;
    return {weights.blocks[next++], block.rows, block.cols};
  };
  const auto take_bias = [&] {
    require(weights.blocks[next].values != nullptr, "a bias must be stored as floats");
    return weights.blocks[next++].values;
  };
  input_rows = take_matrix();
  input_columns = take_matrix();
  layers.resize(shape.n_layers);
  for (Layer& layer : layers) {
    layer.input = take_matrix();
    layer.recurrent = take_matrix();
    layer.bias = take_bias();
  }
  if (shape.has_projection()) projection = take_matrix();
  output_rows = shape.tied ? input_rows : take_matrix();
  output_columns = shape.tied ? input_columns : take_matrix();
  row_bias = take_bias();
  column_bias = take_bias();
  if (shape.word_bias) word_bias = weights.blocks[next];
}

void WeightsByRole::copy_input_vector(Index symbol, float* out) const {
  if (symbol < input_rows.rows) {
    input_rows.copy_row(symbol, out);
  } else {
    input_columns.copy_row(symbol - input_rows.rows, out);
  }
}

RoundedMatrix round_to_int8(const float* values, Index rows, Index cols) {
  RoundedMatrix rounded{std::vector<std::int8_t>(rows * cols), std::vector<float>(rows)};
  for (Index row = 0; row < rows; ++row) {
    const float scale = rounded.scales[row] = choose_scale(values + row * cols, cols);
    // Rounding must not carry a weight past the largest that loads.
    const auto most = static_cast<float>(std::min<double>(kLargestInteger, std::floor(kMaxWeight / scale)));
    for (Index index = row * cols; index < (row + 1) * cols; ++index) {
      const float units = std::nearbyint(values[index] / scale);
      rounded.integers[index] = static_cast<std::int8_t>(std::clamp(units, -most, most));
    }
  }
  return rounded;
}

void round_to_16_bits(const Layout& layout, float* values) {
  constexpr int kLeastExponent = -40;  // as in NarrowMatrix
  constexpr float kLargestCode = 32767;
  for (const auto& [name, block] : layout.named_blocks()) {
    if (block.offset >= layout.first_bias) continue;
    for (Index row = 0; row < block.rows; ++row) {
      float* weights = values + block.offset + row * block.cols;
      int exponent = 0;
      std::frexp(largest_magnitude(weights, block.cols), &exponent);
      const float unit = std::ldexp(1.0F, std::max(exponent, kLeastExponent) - 15);
      for (Index column = 0; column < block.cols; ++column) {
        weights[column] =
            unit * std::clamp(std::nearbyint(weights[column] / unit), -kLargestCode, kLargestCode);
      }
    }
  }
}

}  // namespace lightkern::lightrnn
