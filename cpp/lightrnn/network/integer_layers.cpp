#include "lightrnn/network/int8/kernels.hpp"
#include "lightrnn/network/layers.hpp"

namespace lightkern::lightrnn {
namespace {

// A matrix W in 8 bits and a bias, for y = x·Wᵀ + bias. Each row of x is rounded with a scale of its
// own, so that its result does not depend on the others.
class IntegerLinear {
 public:
  // Without a bias, `bias` is nullptr.
  IntegerLinear(const StoredMatrix& matrix, const float* bias, const int8::Kernels& kernels)
      : kernels_(&kernels),
        rows_(matrix.rows),
        cols_(matrix.cols),
        tiles_(matrix.stored.integers),
        scales_(matrix.stored.scales),
        bias_(bias == nullptr ? std::vector<float>(rows_) : std::vector(bias, bias + rows_)) {
    if (rows_ == 0) return;
    if (matrix.stored.integers == nullptr) {
      RoundedMatrix rounded = round_to_int8(matrix.stored.values, rows_, cols_);
      own_scales_ = std::move(rounded.scales);
      scales_ = own_scales_.data();
      make_tiles(rounded.integers.data());
    } else if (!matrix.stored.is_tiled) {
      make_tiles(matrix.stored.integers);
    }
    sum_for_zero_inputs();
  }
  // A copy would point into this one's vectors; a move takes them along.
  IntegerLinear(IntegerLinear&&) = default;

  void apply(const ConstMatrixView<float>& x, MatrixView<float> y) const {
    require(x.cols() == cols_ && y.cols() == rows_ && x.rows() == y.rows(),
            "the shapes in a matrix product do not match");
    const Index n = x.rows(), depth = int8::padded_columns(cols_);
    thread_local std::vector<std::uint8_t> inputs;
    thread_local std::vector<float> input_scales;
    inputs.assign(n * depth, int8::kInputZero);
    input_scales.resize(n);
    for (Index row = 0; row < n; ++row) {
      input_scales[row] = kernels_->quantise(x.row(row).data(), cols_, &inputs[row * depth]);
    }
    kernels_->multiply({n, rows_, depth, inputs.data(), input_scales.data(), tiles_, scales_,
                        zero_sums_.data(), bias_.data(), y.data(), y.outerStride()});
  }

 private:
  struct alignas(int8::kTileBytes) Tile {
    std::int8_t bytes[int8::kTileBytes];
  };

  void make_tiles(const std::int8_t* integers) {
    own_tiles_.resize(int8::tiled_size(rows_, cols_) / int8::kTileBytes);
    auto* tiles = reinterpret_cast<std::int8_t*>(own_tiles_.data());
    int8::write_tiles(integers, rows_, cols_, tiles);
    tiles_ = tiles;
  }

  // The padding counts too, so whatever a file has put there cancels.
  void sum_for_zero_inputs() {
    zero_sums_.resize(int8::padded_rows(rows_));
    const std::int8_t* tile = tiles_;
    for (Index first = 0; first < rows_; first += int8::kTileRows) {
      std::int32_t by_byte[int8::kTileBytes] = {};
      for (Index column = 0; column < int8::padded_columns(cols_); column += int8::kTileColumns) {
        for (Index byte = 0; byte < int8::kTileBytes; ++byte) by_byte[byte] += tile[byte];
        tile += int8::kTileBytes;
      }
      for (Index byte = 0; byte < int8::kTileBytes; ++byte) {
        zero_sums_[first + byte / int8::kTileColumns] += int8::kInputZero * by_byte[byte];
      }
    }
  }

  const int8::Kernels* kernels_;
  Index rows_, cols_;
  const std::int8_t* tiles_;  // the stored ones, if they can be used as they are
  const float* scales_;
  std::vector<float> bias_;
  std::vector<std::int32_t> zero_sums_;
  std::vector<Tile> own_tiles_;
  std::vector<float> own_scales_;
};

// There is no table of each symbol's gates here: it would be twenty times the weights.
class IntegerLayers final : public Layers {
 public:
  IntegerLayers(const Shape& shape, const WeightsByRole& weights, const int8::Kernels& kernels)
      : shape_(shape),
        weights_(weights),
        kernels_(kernels),
        projection_(weights.projection, nullptr, kernels),
        rows_(weights.output_rows, weights.row_bias, kernels),
        columns_(weights.output_columns, weights.column_bias, kernels) {
    for (const WeightsByRole::Layer& layer : weights.layers) {
      inputs_.emplace_back(layer.input, layer.bias, kernels);
      recurrents_.emplace_back(layer.recurrent, nullptr, kernels);
    }
    round_if_floats(weights_.input_rows, rounded_rows_);
    round_if_floats(weights_.input_columns, rounded_columns_);
  }

  void symbol_gates(const Symbol* symbols, MatrixView<float> gates) const override {
    thread_local Matrix<float> scratch;
    MatrixView<float> vectors = first_rows(scratch, gates.rows(), shape_.embedding_size);
    for (Index row = 0; row < gates.rows(); ++row) weights_.copy_input_vector(symbols[row], &vectors(row, 0));
    inputs_[0].apply(vectors, gates);
  }

  void input_gates(Index layer, const ConstMatrixView<float>& below, MatrixView<float> gates) const override {
    inputs_[layer].apply(below, gates);
  }

  void recurrent_gates(Index layer, const ConstMatrixView<float>& hidden,
                       MatrixView<float> gates) const override {
    recurrents_[layer].apply(hidden, gates);
  }

  void update_cell(const float* from_input, float* from_state, float* cell, float* hidden) const override {
    kernels_.update_cell(shape_.hidden_size, from_input, from_state, cell, hidden);
  }

  void project(const ConstMatrixView<float>& hidden, MatrixView<float> features) const override {
    projection_.apply(hidden, features);
  }

  void row_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const override {
    rows_.apply(features, logits);
  }

  void column_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const override {
    columns_.apply(features, logits);
  }

  float log_normaliser(const float* logits, Index n) const override {
    return kernels_.log_normaliser(logits, n);
  }

  void normalise(float* logits, Index n) const override {
    kernels_.subtract(kernels_.log_normaliser(logits, n), logits, n);
  }

 private:
  // So that a model computes the same in int8 whether or not its file was saved in int8.
  static void round_if_floats(StoredMatrix& vectors, RoundedMatrix& storage) {
    if (vectors.stored.integers != nullptr) return;
    storage = round_to_int8(vectors.stored.values, vectors.rows, vectors.cols);
    vectors.stored = {nullptr, storage.integers.data(), storage.scales.data()};
  }

  Shape shape_;
  WeightsByRole weights_;
  const int8::Kernels& kernels_;
  RoundedMatrix rounded_rows_, rounded_columns_;
  std::vector<IntegerLinear> inputs_, recurrents_;
  IntegerLinear projection_, rows_, columns_;
};

}  // namespace

std::unique_ptr<const Layers> integer_layers(const Shape& shape, const WeightsByRole& weights,
                                             const int8::Kernels& kernels) {
  return std::make_unique<IntegerLayers>(shape, weights, kernels);
}

std::uint64_t integer_layers_bytes(const Layout& layout) {
  // At worst a matrix is rounded and then tiled, and each row has two scales, a bias and a sum.
  constexpr std::uint64_t kBytesAWeight = 2, kBytesARow = 16;
  std::uint64_t bytes = 0;
  for (const auto& [name, block] : layout.named_blocks()) {
    if (block.offset >= layout.first_bias) continue;
    bytes += int8::padded_rows(block.rows) * (kBytesAWeight * int8::padded_columns(block.cols) + kBytesARow);
  }
  return bytes;
}

}  // namespace lightkern::lightrnn
