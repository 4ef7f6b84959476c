#include "lightrnn/trainer.hpp"

#include <limits>

#include "common/parallel.hpp"

namespace lightkern::lightrnn {
namespace {

// With fewer lanes than this, a thread would only wait for the weights to come from memory.
constexpr Index kLeastLanesInShard = 4;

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
      weights_(shape, state.buffers.weights),
      optimiser_(weights_.layout(), settings.optimiser, state.buffers, count_shards(settings)),
      segments_(text, settings.segment_length, mix(settings.seed, 0)) {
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
    shards_.push_back(std::make_unique<Shard>(Shard{first, last - first, {weights_, table_}}));
  }
}

Progress Trainer::run(const float* learning_rates, Index count) {
  const SegmentSource deal = [this](Segment& segment) {
    segment = segments_.next(*state_.n_dealt);
    return true;
  };
  Eigen::Map<Matrix<float>> states(state_.states, settings_.n_lanes, weights_.shape().state_size());
  Progress progress;
  for (Index step = 0; step < count; ++step) {
    const std::uint64_t seed = mix(settings_.seed, *state_.n_steps + 1);
    Index n_words = 0;
    for (const auto& shard : shards_) {
      shard->batch.fill(text_, table_, state_.lanes + shard->first_lane, shard->n_lanes, settings_.n_steps,
                        deal);
      n_words += shard->batch.n_words;
    }
    weights_.pack(Use::training, {settings_.dropout, seed}, settings_.n_threads);
    parallel_for(static_cast<Index>(shards_.size()), settings_.n_threads, [&](Index index, int) {
      Shard& shard = *shards_[index];
      shard.loss =
          shard.pass.run(shard.batch, {settings_.dropout, seed, index},
                         states.middleRows(shard.first_lane, shard.n_lanes), optimiser_.gradient(index));
    });
    const float per_word = 1 / static_cast<float>(std::max<Index>(n_words, 1));
    if (!optimiser_.step(++*state_.n_steps, learning_rates[step], per_word, settings_.n_threads)) {
      return {std::numeric_limits<double>::quiet_NaN(), progress.n_words + n_words};
    }
    for (const auto& shard : shards_) progress.loss += shard->loss;
    progress.n_words += n_words;
  }
  return progress;
}

}  // namespace lightkern::lightrnn
