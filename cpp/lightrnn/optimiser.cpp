#include "lightrnn/optimiser.hpp"

#include <cmath>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "common/parallel.hpp"

namespace lightkern::lightrnn {

Optimiser::Optimiser(const Layout& layout, const OptimiserSettings& settings, const OptimiserBuffers& buffers,
                     Index n_shards)
    : settings_(settings), buffers_(buffers), gradients_(Matrix<float>::Zero(n_shards, layout.size)) {
  constexpr Index kRangeSize = 16384;
  const auto add_ranges = [&](Index first, Index last, float rate, float decay) {
    for (Index begin = first; begin < last; begin += kRangeSize) {
      ranges_.push_back({begin, std::min(kRangeSize, last - begin), rate, decay});
    }
  };
  add_ranges(0, layout.first_bias, 1, settings.weight_decay);
  add_ranges(layout.first_bias, layout.word_bias.offset, 1, 0);
  add_ranges(layout.word_bias.offset, layout.size, settings.word_bias_rate, 0);
}

void Optimiser::merge(Range& range) {
  float* total = gradient(0) + range.begin;
  for (Index shard = 1; shard < gradients_.rows(); ++shard) {
    add_to(total, gradient(shard) + range.begin, range.size);
    std::fill_n(gradient(shard) + range.begin, range.size, 0.0F);
  }
  Pack<float> squares = Pack<float>::Zero();
  for_each_pack<float>(range.size, [&](auto pack) { squares += pack.load(total).square(); });
  range.squared_norm = squares.sum();
}

bool Optimiser::step(std::int64_t count, float learning_rate, float scale, int n_threads) {
  const CancellationScope never_half_a_step(nullptr);
  const auto n_ranges = static_cast<Index>(ranges_.size());
  parallel_for(n_ranges, n_threads, [&](Index index, int) {
    const FlushDenormals flush;
    merge(ranges_[index]);
  });
  double squared_norm = 0;
  for (const Range& range : ranges_) squared_norm += range.squared_norm;
  if (!std::isfinite(squared_norm)) {
    gradients_.row(0).setZero();
    return false;
  }

  const float norm = scale * static_cast<float>(std::sqrt(squared_norm));
  const float factor =
      norm > settings_.max_gradient_norm ? scale * settings_.max_gradient_norm / norm : scale;
  const float beta1 = settings_.beta1, beta2 = settings_.beta2, epsilon = settings_.epsilon;
  const auto full_stride = static_cast<float>(learning_rate / (1 - std::pow(beta1, count)));
  const auto unbias = static_cast<float>(1 / (1 - std::pow(beta2, count)));
  // Early on the average is the plain mean of the later steps, so it forgets the random start.
  const float average_rate = std::clamp(8.0F / static_cast<float>(count), settings_.average_rate, 1.0F);

  parallel_for(n_ranges, n_threads, [&](Index index, int) {
    const FlushDenormals flush;
    const Range& range = ranges_[index];
    const float keep = 1 - learning_rate * range.decay, stride = full_stride * range.rate;
    float *total = gradient(0) + range.begin, *weights = buffers_.weights + range.begin;
    float *first = buffers_.first_moment + range.begin, *second = buffers_.second_moment + range.begin;
    float* average = buffers_.average + range.begin;
    for_each_pack<float>(range.size, [=](auto pack) {
      const Pack<float> slope = factor * pack.load(total);
      const Pack<float> mean = beta1 * pack.load(first) + (1 - beta1) * slope;
      const Pack<float> square = beta2 * pack.load(second) + (1 - beta2) * slope.square();
      const Pack<float> moved =
          keep * pack.load(weights) - stride * mean / ((unbias * square).sqrt() + epsilon);
      pack.store(total, Pack<float>::Zero());
      pack.store(first, mean);
      pack.store(second, square);
      pack.store(weights, moved);
      pack.store(average, (1 - average_rate) * pack.load(average) + average_rate * moved);
    });
  });
  return true;
}

}  // namespace lightkern::lightrnn
