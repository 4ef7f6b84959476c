#include "lightrnn/runtime/file/weight_tensors.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "lightrnn/network/int8/tiles.hpp"
#include "lightrnn/runtime/file/json.hpp"

namespace lightkern::lightrnn {
namespace {

// Far above any trained weight, and low enough that no logit comes near an empty cell's mask.
constexpr float kLargestStoredWeight = 1e6F;
constexpr const char* kScaleSuffix = ".scale";
// It has a number for each word, so in 32 bits it would be a sixth of a compact file.
constexpr std::string_view kNarrowBias = "word_bias";
constexpr const char* kMixingName = "memory.mixing";

bool is_bias(const std::string& name) { return name.find("_bias") != std::string::npos; }

TensorShape vector_shape(Index size) { return {static_cast<std::uint64_t>(size)}; }

TensorShape plain_shape(const std::string& name, const Block& block) {
  if (is_bias(name)) return vector_shape(block.rows);
  return {static_cast<std::uint64_t>(block.rows), static_cast<std::uint64_t>(block.cols)};
}

TensorShape tiled_shape(const Block& block) {
  return {static_cast<std::uint64_t>(int8::padded_rows(block.rows) / int8::kTileRows),
          static_cast<std::uint64_t>(int8::padded_columns(block.cols) / int8::kTileColumns), int8::kTileRows,
          int8::kTileColumns};
}

bool are_in_range(const float* values, Index count) {
  // A NaN fails the comparison too.
  const auto is_in_range = [](float value) { return std::abs(value) <= kLargestStoredWeight; };
  return std::count_if(values, values + count, is_in_range) == count;
}

bool is_in_range(const StoredMatrix& matrix) {
  if (matrix.stored.values != nullptr) return are_in_range(matrix.stored.values, matrix.rows * matrix.cols);
  const StoredBlock& stored = matrix.stored;
  std::vector<float> values(matrix.cols);
  for (Index row = 0; row < matrix.rows; ++row) {
    const float extreme = stored.shorts != nullptr ? 32768 * *stored.scales : 128 * stored.scales[row];
    if (std::abs(extreme) <= kLargestStoredWeight) continue;  // any integer would do
    matrix.copy_row(row, values.data());
    if (!are_in_range(values.data(), matrix.cols)) return false;
  }
  return true;
}

// Takes a file's blocks one by one, and holds on to the bytes that they point into.
class BlockReader {
 public:
  BlockReader(NamedTensors& tensors, bool compact) : tensors_(tensors), compact_(compact) {}

  Result<StoredBlock> take(const std::string& name, const Block& block) {
    if (!is_bias(name) && tensors_.has(name, "I8")) return take_int8(name, block);
    if (compact_ && name == kNarrowBias && tensors_.has(name, "I16")) return take_int16(name, block);
    Result<Bytes> values = tensors_.take(name, "F32", plain_shape(name, block));
    if (!values) return values.error();
    return StoredBlock{hold<float>(*values)};
  }

  std::shared_ptr<const void> owner() const { return held_; }

 private:
  template <class T>
  const T* hold(const Bytes& bytes) {
    held_->push_back(bytes);
    return bytes.as<T>();
  }

  Result<StoredBlock> take_int8(const std::string& name, const Block& block) {
    Result<Bytes> integers =
        tensors_.take(name, "I8", compact_ ? tiled_shape(block) : plain_shape(name, block));
    if (!integers) return integers.error();
    Result<Bytes> scales = tensors_.take(name + kScaleSuffix, "F32", vector_shape(block.rows));
    if (!scales) return scales.error();
    return StoredBlock{nullptr, hold<std::int8_t>(*integers), hold<float>(*scales), compact_};
  }

  Result<StoredBlock> take_int16(const std::string& name, const Block& block) {
    Result<Bytes> integers = tensors_.take(name, "I16", vector_shape(block.rows));
    if (!integers) return integers.error();
    Result<Bytes> scale = tensors_.take(name + kScaleSuffix, "F32", vector_shape(1));
    if (!scale) return scale.error();
    StoredBlock stored;
    stored.shorts = hold<std::int16_t>(*integers);
    stored.scales = hold<float>(*scale);
    return stored;
  }

  NamedTensors& tensors_;
  bool compact_;
  std::shared_ptr<std::vector<Bytes>> held_ = std::make_shared<std::vector<Bytes>>();
};

Bytes float_bytes(const StoredMatrix& matrix) {
  if (matrix.stored.values != nullptr)
    return Bytes::borrowing(matrix.stored.values, matrix.rows * matrix.cols);
  std::vector<float> values(matrix.rows * matrix.cols);
  for (Index row = 0; row < matrix.rows; ++row) matrix.copy_row(row, &values[row * matrix.cols]);
  return Bytes::owning(std::move(values));
}

void add_int8(std::vector<Tensor>& tensors, const std::string& name, const Block& block, const float* values,
              bool tiled) {
  RoundedMatrix rounded = round_to_int8(values, block.rows, block.cols);
  if (tiled) {
    std::vector<std::int8_t> tiles(int8::tiled_size(block.rows, block.cols));
    int8::write_tiles(rounded.integers.data(), block.rows, block.cols, tiles.data());
    rounded.integers = std::move(tiles);
  }
  tensors.push_back({name, "I8", tiled ? tiled_shape(block) : plain_shape(name, block),
                     Bytes::owning(std::move(rounded.integers))});
  tensors.push_back(
      {name + kScaleSuffix, "F32", vector_shape(block.rows), Bytes::owning(std::move(rounded.scales))});
}

// The scale is a power of two, so what has been rounded once stays as it is.
void add_int16(std::vector<Tensor>& tensors, const std::string& name, const float* values, Index size) {
  constexpr float kLargestInteger = std::numeric_limits<std::int16_t>::max();
  float largest = std::numeric_limits<float>::epsilon();  // keeps the scale of zeros a normal number
  for (Index index = 0; index < size; ++index) largest = std::max(largest, std::abs(values[index]));
  const float scale = std::ldexp(1.0F, std::ilogb(largest) + 1 - std::numeric_limits<std::int16_t>::digits);
  std::vector<std::int16_t> integers(size);
  for (Index index = 0; index < size; ++index) {
    integers[index] = static_cast<std::int16_t>(
        std::clamp(std::rint(values[index] / scale), -kLargestInteger, kLargestInteger));
  }
  tensors.push_back({name, "I16", vector_shape(size), Bytes::owning(std::move(integers))});
  tensors.push_back({name + kScaleSuffix, "F32", vector_shape(1), Bytes::borrowing(&scale, 1).copy()});
}

}  // namespace

Result<StoredWeights> take_weights(NamedTensors& tensors, const Shape& shape, bool compact) {
  BlockReader reader(tensors, compact);
  StoredWeights weights{{}, reader.owner()};
  for (const auto& [name, block] : Layout(shape).named_blocks()) {
    Result<StoredBlock> stored = reader.take(name, block);
    if (!stored) return stored.error();
    if (!is_in_range({*stored, block.rows, block.cols})) {
      return Error{"the weights " + shown(name) + " must be finite numbers within ±1e+06"};
    }
    weights.blocks.push_back(*stored);
  }
  return weights;
}

Result<std::shared_ptr<const Mixing>> take_mixing(NamedTensors& tensors) {
  if (!tensors.has(kMixingName, "F32")) return std::shared_ptr<const Mixing>();
  Result<Bytes> values = tensors.take(kMixingName, "F32", TensorShape{kSources, kCues});
  if (!values) return values.error();
  if (!are_in_range(values->as<float>(), kSources * kCues)) {
    return Error{"the weights " + shown(kMixingName) + " must be finite numbers within ±1e+06"};
  }
  Mixing mixing;
  std::memcpy(mixing.weights.data(), values->data, sizeof mixing.weights);
  return std::make_shared<const Mixing>(mixing);
}

void add_mixing(std::vector<Tensor>& tensors, const Mixing& mixing) {
  tensors.push_back(
      {kMixingName, "F32", {kSources, kCues}, Bytes::borrowing(mixing.weights.data(), kSources)});
}

void add_weights(std::vector<Tensor>& tensors, const Model& model, Precision precision, bool compact) {
  const StoredBlock* stored = model.stored_weights().blocks.data();
  for (const auto& [name, block] : Layout(model.shape()).named_blocks()) {
    const Bytes values = float_bytes({*stored++, block.rows, block.cols});
    if (precision == Precision::int8 && !is_bias(name)) {
      add_int8(tensors, name, block, values.as<float>(), compact);
    } else if (precision == Precision::int8 && compact && name == kNarrowBias) {
      add_int16(tensors, name, values.as<float>(), block.rows);
    } else {
      tensors.push_back({name, "F32", plain_shape(name, block), values});
    }
  }
}

}  // namespace lightkern::lightrnn
