#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "lightrnn/network/layers.hpp"
#include "lightrnn/network/logits.hpp"
#include "lightrnn/network/stored_weights.hpp"
#include "lightrnn/network/word_table.hpp"

namespace lightkern::lightrnn {

// The arithmetic of a model's products. Either takes weights that are stored in either way.
enum class Precision { float32, int8 };

// A trained network. It never changes, so any number of threads may use it, each with its own
// states. A state is one row of state_size() floats; the start state is zeros, advanced by
// table().start_symbol(). No row of a result depends on the rows that are computed with it.
class Model {
 public:
  // In int8, tiled blocks are used where they lie.
  Model(const Shape& shape, StoredWeights weights, WordTable table, Precision precision);
  // From a flat buffer in the layout's order, and all R × C cells.
  Model(const Shape& shape, std::vector<float> values, const ConstMatrixView<Word>& cells,
        Precision precision = Precision::float32);

  const Shape& shape() const { return shape_; }
  const WordTable& table() const { return table_; }
  Precision precision() const { return precision_; }
  Index state_size() const { return shape_.state_size(); }
  const Layers& layers() const { return *layers_; }

  const StoredWeights& stored_weights() const { return stored_; }
  // The same as a flat buffer in the layout's order, whatever the precision.
  std::vector<float> float_weights() const;

  // Each state reads one symbol. Copies of one state may share its recurrent_gates(), which are
  // most of the work.
  void advance(const Symbol* symbols, MatrixView<float> states, const Matrix<float>* shared = nullptr) const;
  // What one state adds to the gates, whichever symbol comes next: layers × 4H.
  Matrix<float> recurrent_gates(const ConstMatrixView<float>& state) const;
  // Natural logs, n × R. An empty row gets about kMasked.
  void row_log_probs(const ConstMatrixView<float>& states, MatrixView<float> out) const;
  // Natural logs, n × C, for states that have just read `rows`, none of them dedicated. An empty cell
  // gets about kMasked.
  void column_log_probs(const ConstMatrixView<float>& states, const Symbol* rows,
                        MatrixView<float> out) const;

  // The steps of those two, for callers that hold only the top layer's outputs, n × H.
  // What the output vectors are multiplied with: `hidden` itself, or its projection in `scratch`.
  ConstMatrixView<float> features(const ConstMatrixView<float>& hidden, Matrix<float>& scratch) const;
  void row_logits(const ConstMatrixView<float>& hidden, MatrixView<float> out) const;
  void column_logits(const ConstMatrixView<float>& hidden, const Symbol* rows, MatrixView<float> out) const;

 private:
  ConstMatrixView<float> top_hidden(const ConstMatrixView<float>& states) const;
  void normalise(MatrixView<float> logits) const;

  Shape shape_;
  StoredWeights stored_;
  WordTable table_;
  Precision precision_;
  StoredBlock word_bias_;
  std::unique_ptr<const Layers> layers_;
};

// The most that a model of this shape allocates, its table included, beside its stored weights.
std::uint64_t model_bytes(const Shape& shape, Precision precision);

}  // namespace lightkern::lightrnn
