#include "lightrnn/training/trainer.hpp"

#include <cmath>
#include <limits>

#include "common/parallel.hpp"

namespace lightkern::lightrnn {
namespace {

// With fewer lanes than this, a thread would only wait for the weights to come from memory.
constexpr Index kLeastLanesInShard = 4;
constexpr double kDiverged = std::numeric_limits<double>::quiet_NaN();

Index count_shards(const TrainerSettings& settings) {
  require(settings.n_lanes > 0 && settings.n_steps > 0 && settings.n_threads > 0,
          "a batch needs lanes, steps and threads");
  return std::clamp<Index>(settings.n_lanes / kLeastLanesInShard, 1, settings.n_threads);
}

}  // namespace

Trainer::Trainer(const Shape& shape, WordTable table, const Text& text, const TrainerSettings& settings,
                 const TrainerState& state)
    : settings_(settings),
      state_(state),
      table_(std::move(table)),
      text_(text),
      weights_(shape, state.buffers.weights, settings.n_sampled == 0),
      optimiser_(weights_.layout(), settings.optimiser, state.buffers, count_shards(settings),
                 *state.n_steps == 0),
      segments_(text, settings.segment_length, split_mix(settings.seed, 0)) {
  require(*state.n_steps >= 0 && *state.n_dealt >= 0, "the training state has a negative counter");
  for (Index index = 0; index < settings.n_lanes; ++index) {
    const Lane& lane = state.lanes[index];
    require(0 <= lane.rest.begin && lane.rest.begin <= lane.rest.end && lane.rest.end <= text.size &&
                0 <= lane.input && lane.input < shape.n_symbols(),
            "the training state does not belong to this text and table");
  }
  const Index n_shards = count_shards(settings);
  for (Index shard = 0; shard < n_shards; ++shard) {
    const Index first = shard * settings.n_lanes / n_shards, last = (shard + 1) * settings.n_lanes / n_shards;
    shards_.push_back(
        std::make_unique<Shard>(Shard{first, last - first, {weights_, table_, settings.n_sampled}}));
  }
}

Progress Trainer::take_gradient() {
  const SegmentSource deal = [this](Segment& segment) {
    segment = segments_.next(*state_.n_dealt);
    return true;
  };
  for (const auto& shard : shards_) {
    shard->batch.fill(text_, table_, state_.lanes + shard->first_lane, shard->n_lanes, settings_.n_steps,
                      deal);
  }

  const std::uint64_t seed = split_mix(settings_.seed, *state_.n_steps + 1);
  weights_.pack({settings_.dropout, seed}, settings_.n_threads);
  Eigen::Map<Matrix<float>> states(state_.states, settings_.n_lanes, weights_.shape().state_size());
  parallel_for(static_cast<Index>(shards_.size()), settings_.n_threads, [&](Index index, int) {
    Shard& shard = *shards_[index];
    const Dropout dropout{settings_.dropout, seed, index};
    shard.loss = shard.pass.run(shard.batch, dropout, states.middleRows(shard.first_lane, shard.n_lanes),
                                optimiser_.gradient(index));
  });

  Progress batch;
  for (const auto& shard : shards_) {
    batch.loss += shard->loss;
    batch.n_words += shard->batch.n_words;
  }
  return batch;
}

bool Trainer::take_step(float learning_rate, Index n_words) {
  const float per_word = 1 / static_cast<float>(std::max<Index>(n_words, 1));
  ++*state_.n_steps;
  return optimiser_.step(*state_.n_steps, learning_rate, per_word, settings_.n_threads);
}

Progress Trainer::run(const float* learning_rates, Index count) {
  Progress progress;
  for (Index step = 0; step < count; ++step) {
    const Progress batch = take_gradient();
    progress.loss += batch.loss;
    progress.n_words += batch.n_words;
    if (!take_step(learning_rates[step], batch.n_words)) return {kDiverged, progress.n_words};
  }
  return {has_diverged(progress) ? kDiverged : progress.loss, progress.n_words};
}

bool Trainer::has_diverged(const Progress& progress) const {
  // Twice the loss of a blind guess, and some more, is out of reach for a healthy run. Each lane may
  // have read half a word beyond those counted.
  const double hopeless =
      (2 * std::log(weights_.shape().n_words) + 10) * (progress.n_words + settings_.n_lanes);
  const auto weights = Vector<float>::Map(weights_.values(), weights_.layout().size);
  return !(progress.loss <= hopeless && weights.cwiseAbs().maxCoeff<Eigen::PropagateNaN>() <= kMaxWeight);
}

}  // namespace lightkern::lightrnn
