#include "lightrnn/network/model.hpp"

#include "lightrnn/network/int8/kernels.hpp"

namespace lightkern::lightrnn {

Model::Model(const Shape& shape, StoredWeights weights, WordTable table, Precision precision)
    : shape_(shape), stored_(std::move(weights)), table_(std::move(table)), precision_(precision) {
  const WeightsByRole by_role(shape_, stored_);
  word_bias_ = by_role.word_bias;
  layers_ = precision == Precision::int8 ? integer_layers(shape_, by_role, int8::chosen_kernels())
                                         : float_layers(shape_, by_role);
}

Model::Model(const Shape& shape, std::vector<float> values, const ConstMatrixView<Word>& cells,
             Precision precision)
    : Model(shape, store_floats(Layout(shape), std::move(values)), WordTable(shape, cells), precision) {}

std::vector<float> Model::float_weights() const {
  const Layout layout(shape_);
  std::vector<float> values(layout.size);
  const StoredBlock* stored = stored_.blocks.data();
  for (const auto& [name, block] : layout.named_blocks()) {
    const StoredMatrix matrix{*stored++, block.rows, block.cols};
    for (Index row = 0; row < block.rows; ++row)
      matrix.copy_row(row, &values[block.offset + row * block.cols]);
  }
  return values;
}

Matrix<float> Model::recurrent_gates(const ConstMatrixView<float>& state) const {
  const Index size = shape_.hidden_size;
  Matrix<float> gates(shape_.n_layers, 4 * size);
  for (Index layer = 0; layer < shape_.n_layers; ++layer) {
    layers_->recurrent_gates(layer, state.middleCols(layer * 2 * size, size), gates.middleRows(layer, 1));
  }
  return gates;
}

void Model::advance(const Symbol* symbols, MatrixView<float> states, const Matrix<float>* shared) const {
  const Index size = shape_.hidden_size, n = states.rows();
  require(states.cols() == state_size(), "the state belongs to another model");
  for (Index row = 0; row < n; ++row) {
    require(0 <= symbols[row] && symbols[row] < shape_.n_symbols(), "no such row or column");
  }
  thread_local Matrix<float> input_scratch, state_scratch;
  MatrixView<float> from_input = first_rows(input_scratch, n, 4 * size);
  MatrixView<float> from_state = first_rows(state_scratch, n, 4 * size);
  for (Index layer = 0; layer < shape_.n_layers; ++layer) {
    const Index hidden = layer * 2 * size, cell = hidden + size;
    if (layer == 0) {
      layers_->symbol_gates(symbols, from_input);
    } else {
      layers_->input_gates(layer, states.middleCols(hidden - 2 * size, size), from_input);
    }
    if (shared != nullptr) {
      from_state.rowwise() = shared->row(layer);
    } else {
      layers_->recurrent_gates(layer, states.middleCols(hidden, size), from_state);
    }
    for (Index row = 0; row < n; ++row) {
      layers_->update_cell(&from_input(row, 0), &from_state(row, 0), &states(row, cell),
                           &states(row, hidden));
    }
  }
}

void Model::row_log_probs(const ConstMatrixView<float>& states, MatrixView<float> out) const {
  row_logits(top_hidden(states), out);
  normalise(out);
}

void Model::column_log_probs(const ConstMatrixView<float>& states, const Symbol* rows,
                             MatrixView<float> out) const {
  column_logits(top_hidden(states), rows, out);
  normalise(out);
}

ConstMatrixView<float> Model::features(const ConstMatrixView<float>& hidden, Matrix<float>& scratch) const {
  if (!shape_.has_projection()) return hidden;
  MatrixView<float> projected = first_rows(scratch, hidden.rows(), shape_.embedding_size);
  layers_->project(hidden, projected);
  return projected;
}

void Model::row_logits(const ConstMatrixView<float>& hidden, MatrixView<float> out) const {
  thread_local Matrix<float> scratch;
  layers_->row_logits(features(hidden, scratch), out);
  mask_empty_rows<float>(table_, out);
}

void Model::column_logits(const ConstMatrixView<float>& hidden, const Symbol* rows,
                          MatrixView<float> out) const {
  for (Index index = 0; index < hidden.rows(); ++index)
    require(table_.expects_column(rows[index]), "no such row");
  thread_local Matrix<float> scratch;
  layers_->column_logits(features(hidden, scratch), out);
  if (word_bias_.shorts != nullptr) {
    apply_cells<float>(table_, rows, word_bias_.shorts, out, *word_bias_.scales);
  } else {
    apply_cells<float>(table_, rows, word_bias_.values, out);
  }
}

ConstMatrixView<float> Model::top_hidden(const ConstMatrixView<float>& states) const {
  require(states.cols() == state_size(), "the state belongs to another model");
  return states.middleCols(state_size() - 2 * shape_.hidden_size, shape_.hidden_size);
}

void Model::normalise(MatrixView<float> logits) const {
  for (Index row = 0; row < logits.rows(); ++row) layers_->normalise(&logits(row, 0), logits.cols());
}

std::uint64_t model_bytes(const Shape& shape, Precision precision) {
  const Layout layout(shape);
  const std::uint64_t table_bytes =
      sizeof(Word) * static_cast<std::uint64_t>(shape.n_cells() + shape.n_words + shape.n_rows);
  return table_bytes +
         (precision == Precision::int8 ? integer_layers_bytes(layout) : float_layers_bytes(layout));
}

}  // namespace lightkern::lightrnn
