#include <mutex>
#include <numeric>

#include "common/narrow_matrix.hpp"
#include "common/product.hpp"
#include "lightrnn/network/cell.hpp"
#include "lightrnn/network/layers.hpp"
#include "lightrnn/network/logits.hpp"

namespace lightkern::lightrnn {
namespace {

std::uint64_t gate_table_size(const Shape& shape) {
  return std::uint64_t{4} * shape.hidden_size * shape.n_symbols();
}

// Looking a symbol's gates up saves a product at each step. The table is usually four or five times
// the weights; where it would dwarf them, the vectors are short, and the product is cheap.
bool keeps_gate_table(const Layout& layout) {
  constexpr std::uint64_t kMostTimesTheWeights = 8;
  return gate_table_size(layout.shape) <= kMostTimesTheWeights * layout.size;
}

// A matrix W, packed for y = x·Wᵀ.
class FloatLinear {
 public:
  explicit FloatLinear(const StoredMatrix& stored) {
    const Matrix<float> matrix = stored.to_floats();
    packed_.pack_transposed(matrix);
    narrow_ = {matrix, packed_.block_depth()};
  }

  void apply(const ConstMatrixView<float>& x, MatrixView<float> y) const {
    if (x.rows() != 1 || narrow_.empty()) return multiply(x, packed_, y);
    require(x.cols() == packed_.rows() && y.size() == packed_.cols(),
            "the shapes in a matrix product do not match");
    narrow_.multiply(x.data(), y.data());
  }

 private:
  PackedMatrix<float> packed_;
  NarrowMatrix narrow_;  // the same in 16 bits, if W fits them
};

class FloatLayers final : public Layers {
 public:
  FloatLayers(const Shape& shape, const WeightsByRole& weights)
      : shape_(shape),
        weights_(weights),
        keeps_gate_table_(keeps_gate_table(Layout(shape))),
        projection_(weights.projection),
        rows_(weights.output_rows),
        columns_(weights.output_columns) {
    for (const WeightsByRole::Layer& layer : weights.layers) {
      inputs_.emplace_back().pack_transposed(layer.input.to_floats());
      recurrents_.emplace_back(layer.recurrent);
    }
  }

  void symbol_gates(const Symbol* symbols, MatrixView<float> gates) const override {
    if (!keeps_gate_table_) return compute_symbol_gates(symbols, gates);
    const Matrix<float>& table = gate_table();
    for (Index row = 0; row < gates.rows(); ++row)
      std::copy_n(&table(symbols[row], 0), gates.cols(), &gates(row, 0));
  }

  void input_gates(Index layer, const ConstMatrixView<float>& below, MatrixView<float> gates) const override {
    for (Index row = 0; row < gates.rows(); ++row)
      std::copy_n(weights_.layers[layer].bias, gates.cols(), &gates(row, 0));
    multiply(below, inputs_[layer], gates, Write::add);
  }

  void recurrent_gates(Index layer, const ConstMatrixView<float>& hidden,
                       MatrixView<float> gates) const override {
    recurrents_[layer].apply(hidden, gates);
  }

  void update_cell(const float* from_input, float* from_state, float* cell, float* hidden) const override {
    cell_forward(shape_.hidden_size, from_input, from_state, cell, cell, hidden);
  }

  void project(const ConstMatrixView<float>& hidden, MatrixView<float> features) const override {
    projection_.apply(hidden, features);
  }

  void row_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const override {
    rows_.apply(features, logits);
    add_to_rows(logits, weights_.row_bias);
  }

  void column_logits(const ConstMatrixView<float>& features, MatrixView<float> logits) const override {
    columns_.apply(features, logits);
    add_to_rows(logits, weights_.column_bias);
  }

  float log_normaliser(const float* logits, Index n) const override { return log_sum_exp(logits, n); }

  void normalise(float* logits, Index n) const override {
    Vector<float>::Map(logits, n).array() -= log_sum_exp(logits, n);
  }

 private:
  void compute_symbol_gates(const Symbol* symbols, MatrixView<float> gates) const {
    Matrix<float> vectors(gates.rows(), shape_.embedding_size);
    for (Index row = 0; row < gates.rows(); ++row) weights_.copy_input_vector(symbols[row], &vectors(row, 0));
    input_gates(0, vectors, gates);
  }

  // Made at its first use, as a model that is only saved or fine-tuned never needs it.
  const Matrix<float>& gate_table() const {
    std::call_once(has_gate_table_, [this] {
      std::vector<Symbol> symbols(shape_.n_symbols());
      std::iota(symbols.begin(), symbols.end(), 0);
      gate_table_.resize(shape_.n_symbols(), 4 * shape_.hidden_size);
      compute_symbol_gates(symbols.data(), gate_table_);
    });
    return gate_table_;
  }

  Shape shape_;
  WeightsByRole weights_;
  bool keeps_gate_table_;
  std::vector<PackedMatrix<float>> inputs_;
  std::vector<FloatLinear> recurrents_;
  FloatLinear projection_, rows_, columns_;
  mutable std::once_flag has_gate_table_;
  mutable Matrix<float> gate_table_;  // S × 4H
};

}  // namespace

std::unique_ptr<const Layers> float_layers(const Shape& shape, const WeightsByRole& weights) {
  return std::make_unique<FloatLayers>(shape, weights);
}

std::uint64_t float_layers_bytes(const Layout& layout) {
  // A matrix is packed, narrowed, and for a moment copied; panels pad it by at most this many rows.
  constexpr std::uint64_t kBytesAWeight = 4 + 2 + 4, kMostPadding = 64;
  std::uint64_t bytes = keeps_gate_table(layout) ? sizeof(float) * gate_table_size(layout.shape) : 0;
  for (const auto& [name, block] : layout.named_blocks()) {
    bytes += kBytesAWeight * (block.rows + kMostPadding) * block.cols;
  }
  return bytes;
}

}  // namespace lightkern::lightrnn
