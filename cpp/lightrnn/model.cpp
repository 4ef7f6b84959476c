#include "lightrnn/model.hpp"

#include "lightrnn/cell.hpp"
#include "lightrnn/lstm.hpp"
#include "lightrnn/softmax.hpp"

namespace lightkern::lightrnn {
namespace {

void normalise(MatrixView<float>& logits) {
  for (Index row = 0; row < logits.rows(); ++row) {
    logits.row(row).array() -= log_normaliser(&logits(row, 0), logits.cols());
  }
}

}  // namespace

Model::Model(const Shape& shape, std::vector<float> values, const ConstMatrixView<Word>& cells)
    : values_(std::move(values)), weights_(shape, values_.data()), table_(shape, cells) {
  require(static_cast<Index>(values_.size()) == weights_.layout().size,
          "the weights have another size than the model");
  weights_.pack(Use::scoring, {}, 1);
}

const Matrix<float>& Model::symbol_gates() const {
  std::call_once(has_symbol_gates_, [this] {
    symbol_gates_.resize(shape().n_symbols(), 4 * shape().hidden_size);
    input_gates(weights_, 0, weights_.layout().input_vectors.of(weights_.values()), symbol_gates_);
  });
  return symbol_gates_;
}

Matrix<float> Model::recurrent_gates(const ConstMatrixView<float>& state) const {
  const Index size = shape().hidden_size;
  Matrix<float> gates(shape().n_layers, 4 * size);
  for (Index layer = 0; layer < shape().n_layers; ++layer) {
    linear_forward(weights_.recurrent(layer), state.middleCols(layer * 2 * size, size),
                   gates.middleRows(layer, 1));
  }
  return gates;
}

void Model::advance(const Symbol* symbols, MatrixView<float> states, const Matrix<float>* shared) const {
  const Index size = shape().hidden_size, n = states.rows();
  require(states.cols() == state_size(), "the state belongs to another model");
  for (Index row = 0; row < n; ++row) {
    require(0 <= symbols[row] && symbols[row] < shape().n_symbols(), "no such row or column");
  }
  thread_local Matrix<float> gate_scratch, input_scratch;
  MatrixView<float> gates = first_rows(gate_scratch, n, 4 * size);
  for (Index layer = 0; layer < shape().n_layers; ++layer) {
    const Index hidden = layer * 2 * size, cell = hidden + size;
    if (layer > 0) {
      input_gates(weights_, layer, states.middleCols(hidden - 2 * size, size),
                  first_rows(input_scratch, n, 4 * size));
    }
    if (shared != nullptr) {
      gates.rowwise() = shared->row(layer);
    } else {
      linear_forward(weights_.recurrent(layer), states.middleCols(hidden, size), gates);
    }
    for (Index row = 0; row < n; ++row) {
      const float* from_input = layer == 0 ? &symbol_gates()(symbols[row], 0) : &input_scratch(row, 0);
      cell_forward(size, from_input, &gates(row, 0), &states(row, cell), &states(row, cell),
                   &states(row, hidden));
    }
  }
}

ConstMatrixView<float> Model::features(const ConstMatrixView<float>& states) const {
  require(states.cols() == state_size(), "the state belongs to another model");
  thread_local Matrix<float> scratch;
  const Index size = shape().hidden_size;
  return output_features(weights_, states.middleCols(state_size() - 2 * size, size), scratch);
}

void Model::row_log_probs(const ConstMatrixView<float>& states, MatrixView<float> out) const {
  row_logits(weights_, table_, features(states), out);
  normalise(out);
}

void Model::column_log_probs(const ConstMatrixView<float>& states, const Symbol* rows,
                             MatrixView<float> out) const {
  for (Index row = 0; row < states.rows(); ++row)
    require(0 <= rows[row] && rows[row] < shape().n_rows, "no such row");
  column_logits(weights_, table_, features(states), rows, out);
  normalise(out);
}

}  // namespace lightkern::lightrnn
