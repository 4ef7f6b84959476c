// Stochastic gradient descent on all of a cosine network's parameters.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/learners/cosine_network.hpp"

namespace lightkern {

enum class NetworkLoss : std::uint8_t {
  squared,  // (output − target)² / 2
  log,      // of the softmax; with one output, of the logistic function. A target is a class's number.
};

// Borrowed rows to learn from.
struct LabelledRows {
  Eigen::Map<const Matrix<float>> positions;
  Eigen::Map<const Vector<float>> targets, weights;
  NetworkLoss loss;
};

// How one stretch of the parameters moves.
struct StepRule {
  Index begin, end;
  float rate;
  float decay;    // the share of a parameter that each step takes off
  float sharing;  // 0 scales each step by its own gradients, as Adam does; 1, by those of the whole stretch
  float shrink;   // how far each step also moves a parameter toward zero, as the lasso does
};

struct DescentSettings {
  std::vector<StepRule> rules;
  std::vector<float> smoothing;  // for each column: how much of an entry's gradient its neighbour gets
  Index blocks_per_step;
  float averaging;  // the share of all steps so far that the running average of the parameters spans
  std::uint64_t seed;
};

class NetworkDescent {
 public:
  NetworkDescent(NetworkShape shape, Vector<float> parameters, const LabelledRows& rows,
                 std::vector<Index> training, std::vector<Index> held_out, DescentSettings settings);
  NetworkDescent(const NetworkDescent&) = delete;  // the block refers to the shape
  NetworkDescent(NetworkDescent&&) = delete;
  NetworkDescent& operator=(const NetworkDescent&) = delete;
  NetworkDescent& operator=(NetworkDescent&&) = delete;
  ~NetworkDescent() = default;

  void take_steps(Index n_steps);

  // The running average of the parameters, which predicts better than any one step's.
  const Vector<float>& average() const { return average_; }
  // The weighted sum of the average's losses.
  double held_out_loss();

 private:
  void add_gradient_of_next_block();
  void smooth_table_gradients();
  void move_parameters();
  // Returns the weighted loss of the block's outputs, and leaves its gradient by them in slopes_.
  double compare_outputs(const Index* rows, Index count);

  NetworkShape shape_;
  LabelledRows rows_;
  std::vector<Index> training_, held_out_;
  DescentSettings settings_;
  NetworkBlock block_;
  NetworkBlock::Runs slopes_;
  Vector<float> parameters_, average_, gradient_, first_moments_, second_moments_;
  Index n_steps_ = 0, next_row_ = 0;
  std::uint64_t n_draws_ = 0;
};

}  // namespace lightkern
