#include "lightrnn/training/lstm.hpp"

#include "common/cancellation.hpp"
#include "lightrnn/network/cell.hpp"
#include "lightrnn/training/cell_backward.hpp"

namespace lightkern::lightrnn {

template <class T>
void Lstm<T>::input_gates(Index layer, const ConstMatrixView<T>& inputs, MatrixView<T> out) const {
  const T* bias = weights_.values() + weights_.layout().layers[layer].bias.offset;
  for (Index row = 0; row < out.rows(); ++row) std::copy_n(bias, out.cols(), &out(row, 0));
  multiply(inputs, weights_.input(layer).forward, out, Write::add);
}

template <class T>
Lstm<T>::Lstm(const Weights<T>& weights)
    : weights_(weights),
      layers_(weights.shape().n_layers),
      slot_of_symbol_(weights.shape().n_symbols(), -1),
      zeros_(Vector<T>::Zero(weights.shape().hidden_size)) {}

template <class T>
MatrixView<T> Lstm<T>::forward(const Batch& batch, const Dropout& dropout, MatrixView<T> states) {
  const Index size = weights_.shape().hidden_size, n = batch.size();
  embed(batch, dropout);
  for (Index index = 0; index < weights_.shape().n_layers; ++index) {
    if (index > 0) {
      input_gates(index, layers_[index - 1].outputs.topRows(n), first_rows(upper_gates_, n, 4 * size));
    }
    recur(index, batch, states.middleCols(index * 2 * size, 2 * size));
    dropout.hidden(index).template apply<T>(layers_[index].outputs.topRows(n));
  }
  return layers_.back().outputs.topRows(n);
}

template <class T>
void Lstm<T>::backward(const Batch& batch, const Dropout& dropout, MatrixView<T> d_outputs, T* gradient) {
  const Index n = batch.size();
  for (Index index = weights_.shape().n_layers - 1; index >= 0; --index) {
    dropout.hidden(index).template apply<T>(d_outputs);
    recur_backward(index, batch, d_outputs);
    const Layout::Layer& blocks = weights_.layout().layers[index];
    const auto d_gates = layers_[index].gates.topRows(n);
    packed_.pack(layers_[index].previous_hidden.topRows(n));
    multiply_transposed(d_gates, packed_, blocks.recurrent.of(gradient), Write::add);
    dropout.recurrent(index).template apply<T>(blocks.recurrent.of(gradient));
    if (index == 0) break;
    for (Index row = 0; row < n; ++row)
      add_to(gradient + blocks.bias.offset, d_gates.row(row).data(), d_gates.cols());
    linear_backward(weights_.input(index), layers_[index - 1].outputs.topRows(n), d_gates, d_outputs,
                    gradient, packed_);
  }
  embed_backward(batch, dropout, gradient);
}

template <class T>
void Lstm<T>::embed(const Batch& batch, const Dropout& dropout) {
  const Shape& shape = weights_.shape();
  for (const Symbol symbol : distinct_) slot_of_symbol_[symbol] = -1;
  distinct_.clear();
  const Index most = std::min(batch.size(), shape.n_symbols());
  distinct_.reserve(most);
  first_rows(vectors_, most, shape.embedding_size);
  first_rows(symbol_gates_, most, 4 * shape.hidden_size);
  const auto all_vectors = weights_.layout().input_vectors.of(weights_.values());
  Index count = 0;
  for (Index position = 0; position < batch.size(); ++position) {
    const Symbol symbol = batch.positions[position].input;
    if (slot_of_symbol_[symbol] >= 0) continue;
    distinct_.push_back(symbol);
    vectors_.row(count) = all_vectors.row(symbol);
    slot_of_symbol_[symbol] = count++;
  }
  dropout.input().template apply<T>(vectors_.topRows(count));
  input_gates(0, vectors_.topRows(count), symbol_gates_.topRows(count));
}

template <class T>
void Lstm<T>::embed_backward(const Batch& batch, const Dropout& dropout, T* gradient) {
  const auto count = static_cast<Index>(distinct_.size());
  const Index n_gates = symbol_gates_.cols(), width = vectors_.cols();
  symbol_gates_.topRows(count).setZero();
  for (Index position = 0; position < batch.size(); ++position) {
    add_to(&symbol_gates_(slot_of_symbol_[batch.positions[position].input], 0),
           &layers_[0].gates(position, 0), n_gates);
  }
  MatrixView<T> d_vectors = first_rows(d_vectors_, vectors_.rows(), width).topRows(count);
  linear_backward(weights_.input(0), vectors_.topRows(count), symbol_gates_.topRows(count), d_vectors,
                  gradient, packed_);
  dropout.input().template apply<T>(d_vectors);
  const Layout& layout = weights_.layout();
  for (Index slot = 0; slot < count; ++slot) {
    add_to(gradient + layout.layers[0].bias.offset, &symbol_gates_(slot, 0), n_gates);
    add_to(&layout.input_vectors.of(gradient)(distinct_[slot], 0), &d_vectors(slot, 0), width);
  }
}

template <class T>
const T* Lstm<T>::previous_cell(const Layer& layer, const Batch& batch, Index position) const {
  return batch.positions[position].starts_segment ? zeros_.data() : &layer.cells(position, 0);
}

template <class T>
void Lstm<T>::recur(Index index, const Batch& batch, MatrixView<T> states) {
  const Index size = weights_.shape().hidden_size, n = batch.size(), lanes = batch.n_lanes;
  Layer& layer = layers_[index];
  first_rows(layer.gates, n, 4 * size);
  first_rows(layer.previous_hidden, n, size);
  first_rows(layer.outputs, n, size);
  first_rows(layer.cells, lanes + n, size).topRows(lanes) = states.rightCols(size);
  for (Index first = 0; first < n; first += lanes) {
    check_cancelled();
    for (Index lane = 0; lane < lanes; ++lane) {
      const T* before = first == 0 ? &states(lane, 0) : &layer.outputs(first - lanes + lane, 0);
      std::copy_n(batch.positions[first + lane].starts_segment ? zeros_.data() : before, size,
                  &layer.previous_hidden(first + lane, 0));
    }
    multiply(layer.previous_hidden.middleRows(first, lanes), weights_.recurrent(index).forward,
             layer.gates.middleRows(first, lanes));
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index position = first + lane;
      const T* from_input = index == 0 ? &symbol_gates_(slot_of_symbol_[batch.positions[position].input], 0)
                                       : &upper_gates_(position, 0);
      cell_forward(size, from_input, &layer.gates(position, 0), previous_cell(layer, batch, position),
                   &layer.cells(position + lanes, 0), &layer.outputs(position, 0));
    }
  }
  states.leftCols(size) = layer.outputs.middleRows(n - lanes, lanes);
  states.rightCols(size) = layer.cells.middleRows(n, lanes);
}

template <class T>
void Lstm<T>::recur_backward(Index index, const Batch& batch, const ConstMatrixView<T>& d_outputs) {
  const Index size = weights_.shape().hidden_size, lanes = batch.n_lanes;
  Layer& layer = layers_[index];
  d_hidden_.setZero(lanes, size);
  d_cell_.setZero(lanes, size);
  for (Index first = batch.size() - lanes;; first -= lanes) {
    check_cancelled();
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index position = first + lane;
      cell_backward(size, &layer.gates(position, 0), previous_cell(layer, batch, position),
                    &layer.cells(position + lanes, 0), d_outputs.row(position).data(), &d_hidden_(lane, 0),
                    &d_cell_(lane, 0));
    }
    if (first == 0) break;
    multiply(layer.gates.middleRows(first, lanes), weights_.recurrent(index).backward, d_hidden_);
    for (Index lane = 0; lane < lanes; ++lane) {
      if (!batch.positions[first + lane].starts_segment) continue;
      d_hidden_.row(lane).setZero();
      d_cell_.row(lane).setZero();
    }
  }
}

template class Lstm<float>;
template class Lstm<double>;

}  // namespace lightkern::lightrnn
