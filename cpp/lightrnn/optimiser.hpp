#pragma once

#include <vector>

#include "lightrnn/layout.hpp"

namespace lightkern::lightrnn {

struct OptimiserSettings {
  float weight_decay = 0;
  float max_gradient_norm = 1;
  float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F;
  float word_bias_rate = 1;  // as a share of the learning rate
  float average_rate = 1;    // how far the running average moves towards the weights in a step
};

// Flat buffers, each of the layout's size, which the caller owns.
struct OptimiserBuffers {
  float *weights, *first_moment, *second_moment, *average;
};

// AdamW with clipping and weight averaging, in two fused sweeps over the weights.
class Optimiser {
 public:
  Optimiser(const Layout& layout, const OptimiserSettings& settings, const OptimiserBuffers& buffers,
            Index n_shards);

  // Each shard of a batch adds to a gradient of its own, which step() leaves at zero.
  float* gradient(Index shard) { return &gradients_(shard, 0); }
  // Takes step number `count`, from 1, along `scale` times the shards' summed gradient. Returns
  // false, and leaves the weights alone, if that gradient is not finite.
  bool step(std::int64_t count, float learning_rate, float scale, int n_threads);

 private:
  struct Range {
    Index begin, size;
    float rate, decay;  // as shares of the learning rate
    double squared_norm = 0;
  };

  void merge(Range& range);

  OptimiserSettings settings_;
  OptimiserBuffers buffers_;
  Matrix<float> gradients_;
  std::vector<Range> ranges_;
};

}  // namespace lightkern::lightrnn
