#pragma once

#include <vector>

#include "lightrnn/training/eigenbasis.hpp"

namespace lightkern::lightrnn {

struct OptimiserSettings {
  float weight_decay = 0;
  float max_gradient_norm = 1;
  float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F;
  float word_bias_rate = 1;  // as a share of the learning rate
  float average_rate = 1;    // how far the running average moves towards the weights in a step
  Index widest_rotated = 0;  // a matrix of at most this many columns gets an Eigenbasis
};

// Flat buffers, which the caller owns.
struct OptimiserBuffers {
  float *weights, *first_moment, *second_moment, *average;  // each of the layout's size
  float* eigenbases = nullptr;                              // of eigenbases_size()
};

Index eigenbases_size(const Layout& layout, Index widest_rotated);

// AdamW along each matrix's principal axes, with clipping and weight averaging.
class Optimiser {
 public:
  // It is new if no step has been taken with these buffers.
  Optimiser(const Layout& layout, const OptimiserSettings& settings, const OptimiserBuffers& buffers,
            Index n_shards, bool is_new);

  // Each shard of a batch adds to a gradient of its own, which step() leaves at zero.
  float* gradient(Index shard) { return &gradients_(shard, 0); }
  // Takes step number `count`, from 1, along `scale` times the shards' summed gradient. Returns
  // false, and leaves the weights alone, if that gradient is not finite.
  bool step(std::int64_t count, float learning_rate, float scale, int n_threads);

 private:
  static constexpr Index kNoBasis = -1;

  // Some rows of one matrix, or some biases.
  struct Range {
    Block block;
    float rate, decay;  // as shares of the learning rate
    Index basis;
    double squared_norm = 0;
  };

  void add_ranges(const Block& block, float rate, float decay, Index basis);
  // Sums the shards' gradients into the first, and returns its squared norm.
  double merge_shards(int n_threads);
  void turn_gradient_into_direction(const Range& range, std::int64_t count, float scale);
  // Updates a block's moments with `scale` times `values`, and leaves Adam's direction there.
  void apply_adam(const Block& block, std::int64_t count, float scale, float* values) const;
  void move_weights(const Range& range, std::int64_t count, float learning_rate);

  OptimiserSettings settings_;
  OptimiserBuffers buffers_;
  Matrix<float> gradients_;
  std::vector<Eigenbasis> bases_;
  std::vector<Range> ranges_;
};

}  // namespace lightkern::lightrnn
