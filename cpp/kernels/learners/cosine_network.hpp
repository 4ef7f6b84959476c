// The model behind the adaptive learners: cosines of sparse frequencies, on learned coordinates.
//
//   coordinate c:  z[c] = gate[c] · table_c(position of the row in c's column)
//   cosine k:      cos 2π(phase[k] + Σ frequency[t] · z[coordinate of t]), over k's few terms t
//   outputs:       amplitudes · [cosines | coordinates | 1]
//
// A position is an index into a table. A fractional one lies between two entries, and is interpolated.
#pragma once

#include <cstdint>
#include <vector>

#include "common/matrix.hpp"
#include "kernels/features/feature_rows.hpp"

namespace lightkern {

// Which table a coordinate has, and which coordinates a cosine reads. The parameters are one vector:
// tables, gates, frequencies, phases, and then the amplitudes of each output.
class NetworkShape {
 public:
  using Indexes = std::vector<std::int32_t>;

  NetworkShape(Indexes column_sizes, Indexes coordinate_columns, Indexes term_starts,
               Indexes term_coordinates, Index n_outputs);

  Index n_columns() const { return static_cast<Index>(column_sizes_.size()); }
  Index n_coordinates() const { return static_cast<Index>(coordinate_columns_.size()); }
  Index n_cosines() const { return static_cast<Index>(term_starts_.size()) - 1; }
  Index n_features() const { return n_cosines() + n_coordinates() + 1; }
  Index n_outputs() const { return n_outputs_; }

  Index column_size(Index column) const { return column_sizes_[column]; }
  Index column_of(Index coordinate) const { return coordinate_columns_[coordinate]; }
  Index first_term(Index cosine) const { return term_starts_[cosine]; }
  Index coordinate_of(Index term) const { return term_coordinates_[term]; }
  const std::int32_t* term_coordinates() const { return term_coordinates_.data(); }

  // Where each kind of parameter starts.
  Index table(Index coordinate) const { return table_starts_[coordinate]; }
  Index gates() const { return table_starts_.back(); }
  Index frequencies() const { return gates() + n_coordinates(); }
  Index phases() const { return frequencies() + term_starts_.back(); }
  Index amplitudes(Index output = 0) const { return phases() + n_cosines() + output * n_features(); }
  Index n_parameters() const { return amplitudes(n_outputs_); }

 private:
  Indexes column_sizes_, coordinate_columns_, term_starts_, term_coordinates_;
  std::vector<Index> table_starts_;
  Index n_outputs_;
};

// The forward and backward pass over a block of rows. Every quantity is held as one run of kRows values,
// so that a term costs one vector multiply-add for each register of rows, whichever coordinate it reads.
class NetworkBlock {
 public:
  static constexpr Index kRows = 64;
  using Runs = Eigen::Array<float, Eigen::Dynamic, kRows, Eigen::RowMajor>;

  explicit NetworkBlock(const NetworkShape& shape);

  // Takes up to kRows rows of `positions`. The rest of the block repeats them.
  void load(const ConstMatrixView<float>& positions, const Index* rows, Index count);
  void load_range(const ConstMatrixView<float>& positions, Index begin, Index count);

  void forward(const float* parameters, bool for_backward = false);
  const Runs& features() const { return features_; }
  const Runs& outputs() const { return outputs_; }

  // Adds the gradient of Σ slopes · outputs by the parameters.
  void backward(const float* parameters, const Runs& slopes, float* gradient);

  // After `forward`: for each column, adds the outputs' squared change when each row takes that column from
  // the row before it. Only the cosines that read the column are computed again.
  void add_shuffle_effects(const float* parameters, const float* weights, double* effects) const;

 private:
  void look_up_coordinates(const float* parameters);
  void compute_angles(const float* parameters, Index cosine, float* turns) const;
  void backward_through_tables(const float* parameters, float* gradient) const;
  const float* coordinate(Index c) const { return &features_(shape_.n_cosines() + c, 0); }

  const NetworkShape& shape_;
  Eigen::Array<std::int32_t, Eigen::Dynamic, kRows, Eigen::RowMajor> entries_;  // for each column
  Runs fractions_;  // of the way to the next entry
  Runs ungated_, features_, sines_, outputs_, coordinate_slopes_;
  Vector<float> lane_sums_;
};

// out = the outputs of each row
void network_outputs(const NetworkShape& shape, const float* parameters,
                     const ConstMatrixView<float>& positions, MatrixView<float> out, int n_threads);

// Some of a network's features, as the rows that a least-squares fit streams. Borrows the positions.
class NetworkFeatureRows final : public FeatureRows<float> {
 public:
  NetworkFeatureRows(NetworkShape shape, Vector<float> parameters,
                     const Eigen::Map<const Matrix<float>>& positions, NetworkShape::Indexes features);
  void map_rows(Index begin, MatrixView<float> out) const override;
  void map_chosen(const Index* chosen, MatrixView<float> out) const override;

 private:
  NetworkShape shape_;
  Vector<float> parameters_;
  Eigen::Map<const Matrix<float>> positions_;
  NetworkShape::Indexes features_;
};

// The weighted sum of the outputs' squared change when one column is shuffled. Rows must be in random order.
Vector<double> shuffle_effects(const NetworkShape& shape, const float* parameters,
                               const ConstMatrixView<float>& positions,
                               const Eigen::Ref<const Vector<float>>& weights);

}  // namespace lightkern
