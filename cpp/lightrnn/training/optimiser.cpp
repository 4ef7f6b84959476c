#include "lightrnn/training/optimiser.hpp"

#include <cmath>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "common/parallel.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr Index kRangeSize = 16384;  // weights that are swept together, within the cache

// In the layout's order, with tied vectors once.
std::vector<Block> matrices_of(const Layout& layout) {
  std::vector<Block> matrices{layout.input_vectors};
  for (const Layout::Layer& layer : layout.layers) {
    matrices.push_back(layer.input);
    matrices.push_back(layer.recurrent);
  }
  if (layout.shape.has_projection()) matrices.push_back(layout.projection);
  if (!layout.shape.tied) matrices.push_back(layout.output_vectors);
  return matrices;
}

}  // namespace

Index eigenbases_size(const Layout& layout, Index widest_rotated) {
  Index size = 0;
  for (const Block& matrix : matrices_of(layout)) {
    if (matrix.cols <= widest_rotated) size += Eigenbasis::state_size(matrix);
  }
  return size;
}

Optimiser::Optimiser(const Layout& layout, const OptimiserSettings& settings, const OptimiserBuffers& buffers,
                     Index n_shards, bool is_new)
    : settings_(settings), buffers_(buffers), gradients_(Matrix<float>::Zero(n_shards, layout.size)) {
  float* state = buffers.eigenbases;
  for (const Block& matrix : matrices_of(layout)) {
    Index basis = kNoBasis;
    if (matrix.cols <= settings.widest_rotated) {
      basis = static_cast<Index>(bases_.size());
      bases_.emplace_back(matrix, state, is_new);
      state += Eigenbasis::state_size(matrix);
    }
    add_ranges(matrix, 1, settings.weight_decay, basis);
  }
  add_ranges({layout.first_bias, layout.word_bias.offset - layout.first_bias, 1}, 1, 0, kNoBasis);
  add_ranges(layout.word_bias, settings.word_bias_rate, 0, kNoBasis);
}

void Optimiser::add_ranges(const Block& block, float rate, float decay, Index basis) {
  const Index most_rows = ceil_div(kRangeSize, block.cols);
  for (Index first = 0; first < block.rows; first += most_rows) {
    ranges_.push_back(
        {block.middle_rows(first, std::min(most_rows, block.rows - first)), rate, decay, basis});
  }
}

bool Optimiser::step(std::int64_t count, float learning_rate, float scale, int n_threads) {
  const CancellationScope never_half_a_step(nullptr);
  const double squared_norm = merge_shards(n_threads);
  if (!std::isfinite(squared_norm)) {
    gradients_.row(0).setZero();
    return false;
  }
  const float norm = scale * static_cast<float>(std::sqrt(squared_norm));
  const float clipped_scale =
      norm > settings_.max_gradient_norm ? scale * settings_.max_gradient_norm / norm : scale;

  parallel_for(static_cast<Index>(bases_.size()), n_threads, [&](Index index, int) {
    const FlushDenormals flush;
    bases_[index].follow(count, gradient(0), clipped_scale, buffers_.first_moment, buffers_.second_moment);
  });
  parallel_for(static_cast<Index>(ranges_.size()), n_threads, [&](Index index, int) {
    const FlushDenormals flush;
    turn_gradient_into_direction(ranges_[index], count, clipped_scale);
    move_weights(ranges_[index], count, learning_rate);
  });
  return true;
}

double Optimiser::merge_shards(int n_threads) {
  parallel_for(static_cast<Index>(ranges_.size()), n_threads, [&](Index index, int) {
    const FlushDenormals flush;
    const Block& block = ranges_[index].block;
    float* total = gradient(0) + block.offset;
    for (Index shard = 1; shard < gradients_.rows(); ++shard) {
      add_to(total, gradient(shard) + block.offset, block.size());
      std::fill_n(gradient(shard) + block.offset, block.size(), 0.0F);
    }
    Pack<float> squares = Pack<float>::Zero();
    for_each_pack<float>(block.size(), [&](auto pack) { squares += pack.load(total).square(); });
    ranges_[index].squared_norm = squares.sum();
  });
  double squared_norm = 0;
  for (const Range& range : ranges_) squared_norm += range.squared_norm;
  return squared_norm;
}

void Optimiser::turn_gradient_into_direction(const Range& range, std::int64_t count, float scale) {
  const Block& block = range.block;
  if (range.basis == kNoBasis) return apply_adam(block, count, scale, gradient(0) + block.offset);
  thread_local std::vector<float> scratch;
  scratch.resize(block.size());
  Eigen::Map<Matrix<float>> rotated(scratch.data(), block.rows, block.cols);
  bases_[range.basis].rotate(block.of(gradient(0)), rotated);
  apply_adam(block, count, scale, rotated.data());
  bases_[range.basis].rotate_back(rotated, block.of(gradient(0)));
}

void Optimiser::apply_adam(const Block& block, std::int64_t count, float scale, float* values) const {
  const float beta1 = settings_.beta1, beta2 = settings_.beta2, epsilon = settings_.epsilon;
  const auto unbias_mean = static_cast<float>(1 / (1 - std::pow(beta1, count)));
  const auto unbias_square = static_cast<float>(1 / (1 - std::pow(beta2, count)));
  float *first = buffers_.first_moment + block.offset, *second = buffers_.second_moment + block.offset;
  for_each_pack<float>(block.size(), [=](auto pack) {
    const Pack<float> slope = scale * pack.load(values);
    const Pack<float> mean = beta1 * pack.load(first) + (1 - beta1) * slope;
    const Pack<float> square = beta2 * pack.load(second) + (1 - beta2) * slope.square();
    pack.store(first, mean);
    pack.store(second, square);
    pack.store(values, unbias_mean * mean / ((unbias_square * square).sqrt() + epsilon));
  });
}

void Optimiser::move_weights(const Range& range, std::int64_t count, float learning_rate) {
  // Early on the average is the plain mean of the later steps, so it forgets the random start.
  const float average_rate = std::clamp(8.0F / static_cast<float>(count), settings_.average_rate, 1.0F);
  const float keep = 1 - learning_rate * range.decay, stride = learning_rate * range.rate;
  const Index offset = range.block.offset;
  float *direction = gradient(0) + offset, *weights = buffers_.weights + offset;
  float* average = buffers_.average + offset;
  for_each_pack<float>(range.block.size(), [=](auto pack) {
    const Pack<float> moved = keep * pack.load(weights) - stride * pack.load(direction);
    pack.store(direction, Pack<float>::Zero());
    pack.store(weights, moved);
    pack.store(average, (1 - average_rate) * pack.load(average) + average_rate * moved);
  });
}

}  // namespace lightkern::lightrnn
