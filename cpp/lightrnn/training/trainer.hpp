#pragma once

#include <memory>
#include <vector>

#include "lightrnn/training/gradient.hpp"
#include "lightrnn/training/optimiser.hpp"
#include "lightrnn/training/shuffled_segments.hpp"

namespace lightkern::lightrnn {

struct TrainerSettings {
  Index n_lanes = 32, n_steps = 35;  // B and T, the latter in symbols
  Index segment_length = 256;        // about this many words are read before a state is reset
  DropoutRates dropout;
  OptimiserSettings optimiser;
  std::uint64_t seed = 0;
  int n_threads = 1;
  Index n_sampled = 0;  // rows or columns in a sampled softmax, or 0 for exact ones
};

// All that changes in training. The caller owns it, so saving these arrays is a checkpoint.
struct TrainerState {
  OptimiserBuffers buffers;
  Lane* lanes;            // B
  float* states;          // B × state size
  std::int64_t* n_steps;  // steps taken
  std::int64_t* n_dealt;  // segments dealt
};

struct Progress {
  double loss = 0;  // summed over the words; from run(), NaN if training has diverged
  Index n_words = 0;
};

// Truncated backpropagation through time, with each batch split across threads by lanes.
class Trainer {
 public:
  Trainer(const Shape& shape, WordTable table, const Text& text, const TrainerSettings& settings,
          const TrainerState& state);

  // Reads the next batch, and leaves its gradient with the optimiser.
  Progress take_gradient();
  // Moves the weights along that gradient, as a mean over the batch's words. Returns false, and
  // leaves them alone, if it is not finite.
  bool take_step(float learning_rate, Index n_words);

  // Takes a gradient and a step for each learning rate.
  Progress run(const float* learning_rates, Index count);

 private:
  struct Shard {
    Index first_lane, n_lanes;
    GradientPass<float> pass;
    Batch batch{};
    double loss = 0;
  };

  bool has_diverged(const Progress& progress) const;

  TrainerSettings settings_;
  TrainerState state_;
  WordTable table_;
  Text text_;
  Weights<float> weights_;
  Optimiser optimiser_;
  ShuffledSegments segments_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace lightkern::lightrnn
