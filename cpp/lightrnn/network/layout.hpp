#pragma once

// The dimensions, throughout this folder:
//   V words    R rows of the table, the first K of them dedicated to one word each    C columns
//   S = R + C symbols: a row's symbol is its index, and column c is symbol R + c
//   E numbers in a symbol's vector    H hidden units    L layers
//   B lanes in a batch, of T steps each; position t·B + lane indexes the N = T·B positions

#include <cstdint>
#include <string>
#include <vector>

#include "common/matrix.hpp"

namespace lightkern::lightrnn {

// Far above any trained weight, and low enough that no logit comes near an empty cell's mask.
constexpr double kMaxWeight = 1e6;

struct Shape {
  Index n_words = 0, n_rows = 0, n_columns = 0, n_dedicated = 0;
  Index embedding_size = 0, hidden_size = 0, n_layers = 1;
  bool tied = false;       // the output vectors are the input vectors
  bool word_bias = false;  // each word adds a bias of its own to its column's logit

  Index n_symbols() const { return n_rows + n_columns; }
  // A dedicated row has one cell.
  std::int64_t n_cells() const { return n_dedicated + std::int64_t{n_rows - n_dedicated} * n_columns; }
  bool has_projection() const { return embedding_size != hidden_size; }
  // A state holds each layer's hidden vector and then its cell vector.
  Index state_size() const { return n_layers * 2 * hidden_size; }
};

// Why no network can have this shape on this machine, or nullptr.
const char* shape_fault(const Shape& shape);

// Where one matrix lies in a flat buffer of weights, or of their gradients.
struct Block {
  Index offset = 0, rows = 0, cols = 0;

  Index size() const { return rows * cols; }
  Block middle_rows(Index first, Index count) const { return {offset + first * cols, count, cols}; }
  template <class T>
  Eigen::Map<Matrix<T>> of(T* buffer) const {
    return {buffer + offset, rows, cols};
  }
  template <class T>
  Eigen::Map<const Matrix<T>> of(const T* buffer) const {
    return {buffer + offset, rows, cols};
  }
};

// Every matrix is outputs × inputs. The gates come in the order input, forget, candidate, output.
struct Layout {
  explicit Layout(const Shape& sizes);

  struct Layer {
    Block input;      // 4H × E in the first layer, 4H × H above it
    Block recurrent;  // 4H × H
    Block bias;       // 4H
  };

  Shape shape;
  Block input_vectors;  // S × E
  std::vector<Layer> layers;
  Block projection;      // E × H, or empty
  Block output_vectors;  // S × E; the same block as input_vectors if tied
  Block output_bias;     // S
  Block word_bias;       // V, or empty
  Index first_bias = 0;  // biases lie last, as weight decay spares them
  Index size = 0;

  // The blocks by the names that users and model files know. A vector has one column.
  std::vector<std::pair<std::string, Block>> named_blocks() const;
};

}  // namespace lightkern::lightrnn
