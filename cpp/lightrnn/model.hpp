#pragma once

#include <mutex>
#include <vector>

#include "lightrnn/weights.hpp"
#include "lightrnn/word_table.hpp"

namespace lightkern::lightrnn {

// A trained network. It never changes, so any number of threads may use it, each with its own
// states. A state is one row of state_size() floats; the start state is zeros, advanced by
// table().start_symbol().
class Model {
 public:
  Model(const Shape& shape, std::vector<float> values, const ConstMatrixView<Word>& cells);

  const Shape& shape() const { return weights_.shape(); }
  const WordTable& table() const { return table_; }
  const Weights<float>& weights() const { return weights_; }
  Index state_size() const { return shape().state_size(); }

  // Each state reads one symbol. Copies of one state may share its recurrent_gates(), which are
  // most of the work.
  void advance(const Symbol* symbols, MatrixView<float> states, const Matrix<float>* shared = nullptr) const;
  // What one state adds to the gates, whichever symbol comes next: layers × 4H.
  Matrix<float> recurrent_gates(const ConstMatrixView<float>& state) const;
  // Natural logs, n × R. An empty row gets about kMasked.
  void row_log_probs(const ConstMatrixView<float>& states, MatrixView<float> out) const;
  // Natural logs, n × C, for states that have just read `rows`. An empty cell gets about kMasked.
  void column_log_probs(const ConstMatrixView<float>& states, const Symbol* rows,
                        MatrixView<float> out) const;

 private:
  const Matrix<float>& symbol_gates() const;
  ConstMatrixView<float> features(const ConstMatrixView<float>& states) const;

  std::vector<float> values_;
  Weights<float> weights_;
  WordTable table_;
  // The first layer's input product for every symbol. Only advance() needs it, so it is made then.
  mutable std::once_flag has_symbol_gates_;
  mutable Matrix<float> symbol_gates_;
};

}  // namespace lightkern::lightrnn
