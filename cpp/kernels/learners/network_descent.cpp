#include "kernels/learners/network_descent.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "common/split_mix.hpp"

namespace lightkern {
namespace {

constexpr float kMomentum = 0.9F, kSquaresMemory = 0.99F;
constexpr float kLeastSquare = 1e-16F;  // keeps a parameter that has had no gradient where it is

}  // namespace

NetworkDescent::NetworkDescent(NetworkShape shape, Vector<float> parameters, const LabelledRows& rows,
                               std::vector<Index> training, std::vector<Index> held_out,
                               DescentSettings settings)
    : shape_(std::move(shape)),
      rows_(rows),
      training_(std::move(training)),
      held_out_(std::move(held_out)),
      settings_(std::move(settings)),
      block_(shape_),
      slopes_(shape_.n_outputs(), NetworkBlock::kRows),
      parameters_(std::move(parameters)),
      average_(parameters_),
      gradient_(Vector<float>::Zero(parameters_.size())),
      first_moments_(gradient_),
      second_moments_(gradient_) {
  const Index n_rows = rows.positions.rows();
  require(parameters_.size() == shape_.n_parameters(), "the parameters do not fit the network");
  require(rows.targets.size() == n_rows && rows.weights.size() == n_rows,
          "each row needs a target and a weight");
  const auto exists = [&](Index row) { return 0 <= row && row < n_rows; };
  require(!training_.empty() && std::all_of(training_.begin(), training_.end(), exists) &&
              std::all_of(held_out_.begin(), held_out_.end(), exists),
          "there must be training rows, and every chosen row must exist");
  require(
      static_cast<Index>(settings_.smoothing.size()) == shape_.n_columns() && settings_.blocks_per_step > 0,
      "the settings do not fit the network");
  for (const StepRule& rule : settings_.rules)
    require(0 <= rule.begin && rule.begin <= rule.end && rule.end <= parameters_.size(),
            "a rule lies outside the parameters");
}

void NetworkDescent::take_steps(Index n_steps) {
  const FlushDenormals flush;
  for (Index step = 0; step < n_steps; ++step) {
    check_cancelled();
    gradient_.setZero();
    for (Index b = 0; b < settings_.blocks_per_step; ++b) add_gradient_of_next_block();
    smooth_table_gradients();
    move_parameters();
  }
}

double NetworkDescent::held_out_loss() {
  const FlushDenormals flush;
  const auto n_rows = static_cast<Index>(held_out_.size());
  double loss = 0;
  for (Index begin = 0; begin < n_rows; begin += NetworkBlock::kRows) {
    check_cancelled();
    const Index count = std::min(NetworkBlock::kRows, n_rows - begin);
    block_.load(rows_.positions, &held_out_[begin], count);
    block_.forward(average_.data());
    loss += compare_outputs(&held_out_[begin], count);
  }
  return loss;
}

void NetworkDescent::add_gradient_of_next_block() {
  // One step of Fisher and Yates' shuffle for each row, so that every epoch has an order of its own.
  const auto n_rows = static_cast<Index>(training_.size());
  std::array<Index, NetworkBlock::kRows> rows{};
  for (Index& row : rows) {
    const std::uint64_t bits = split_mix(settings_.seed, n_draws_++) >> 32U;
    const auto ahead = static_cast<Index>(bits * static_cast<std::uint64_t>(n_rows - next_row_) >> 32U);
    std::swap(training_[next_row_], training_[next_row_ + ahead]);
    row = training_[next_row_];
    next_row_ = next_row_ + 1 < n_rows ? next_row_ + 1 : 0;
  }
  block_.load(rows_.positions, rows.data(), NetworkBlock::kRows);
  block_.forward(parameters_.data(), true);
  compare_outputs(rows.data(), NetworkBlock::kRows);
  block_.backward(parameters_.data(), slopes_, gradient_.data());
}

double NetworkDescent::compare_outputs(const Index* rows, Index count) {
  using Run = Eigen::Array<float, 1, NetworkBlock::kRows>;
  Run targets = Run::Zero(), weights = Run::Zero(), losses;
  for (Index r = 0; r < count; ++r) {
    targets[r] = rows_.targets[rows[r]];
    weights[r] = rows_.weights[rows[r]];
  }
  const NetworkBlock::Runs& outputs = block_.outputs();
  if (rows_.loss == NetworkLoss::squared) {
    slopes_.row(0) = outputs.row(0) - targets;
    losses = slopes_.row(0).square() / 2;
  } else if (outputs.rows() == 1) {
    const Run logits = outputs.row(0);
    slopes_.row(0) = 1 / (1 + (-logits).min(80).exp()) - targets;
    losses = logits.max(0) - targets * logits + (1 + (-logits.abs()).exp()).log();
  } else {
    Run largest = outputs.row(0), total = Run::Zero();
    for (Index k = 1; k < outputs.rows(); ++k) largest = largest.max(outputs.row(k));
    for (Index k = 0; k < outputs.rows(); ++k) {
      slopes_.row(k) = (outputs.row(k) - largest).exp();
      total += slopes_.row(k);
    }
    losses = largest + total.log();
    for (Index k = 0; k < outputs.rows(); ++k) {
      const Run is_target = (targets == static_cast<float>(k)).cast<float>();
      slopes_.row(k) = slopes_.row(k) / total - is_target;
      losses -= is_target * outputs.row(k);
    }
  }
  slopes_.rowwise() *= weights;
  return (losses * weights).sum();
}

// Multiplies a table's gradient by the matrix ρ^|i − j|, so that a step bends the table smoothly. The first
// entry is that of a gap, which has no neighbour.
void NetworkDescent::smooth_table_gradients() {
  std::vector<float> from_below, from_above;
  for (Index c = 0; c < shape_.n_coordinates(); ++c) {
    const float rho = settings_.smoothing[shape_.column_of(c)];
    if (rho == 0) continue;
    float* entries = &gradient_[shape_.table(c) + 1];
    const Index size = shape_.column_size(shape_.column_of(c)) - 1;
    from_below.resize(size);
    from_above.resize(size);
    // Each running sum waits on itself, so the two share a loop.
    float upward = 0, downward = 0;
    for (Index i = 0, j = size - 1; i < size; ++i, --j) {
      from_below[i] = upward = rho * upward + entries[i];
      from_above[j] = downward = rho * downward + entries[j];
    }
    for (Index i = 0; i < size; ++i) entries[i] = from_below[i] + from_above[i] - entries[i];
  }
}

// Adam (Kingma and Ba 2015), with decoupled decay.
void NetworkDescent::move_parameters() {
  const auto age = static_cast<float>(++n_steps_);
  const float first_share = (1 - kMomentum) / (1 - std::pow(kMomentum, age));
  const float second_share = (1 - kSquaresMemory) / (1 - std::pow(kSquaresMemory, age));
  first_moments_ += first_share * (gradient_ - first_moments_);
  second_moments_ += second_share * (gradient_.cwiseAbs2() - second_moments_);
  for (const StepRule& rule : settings_.rules) {
    const Index size = rule.end - rule.begin;
    if (size == 0) continue;
    const auto first = first_moments_.segment(rule.begin, size).array();
    const auto second = second_moments_.segment(rule.begin, size).array();
    const float shared = rule.sharing * second.mean() + kLeastSquare;
    auto values = parameters_.segment(rule.begin, size).array();
    values = (1 - rule.decay) * values - rule.rate * first / ((1 - rule.sharing) * second + shared).sqrt();
    if (rule.shrink > 0) values -= values.min(rule.shrink).max(-rule.shrink);
  }
  average_ += (parameters_ - average_) / std::max(1.0F, settings_.averaging * age);
}

}  // namespace lightkern
