#pragma once

#include <functional>
#include <memory>

#include "lightrnn/network/model.hpp"
#include "lightrnn/training/recipe.hpp"

namespace lightkern::lightrnn {

struct FineTuning {
  enum class Outcome { finished, stopped, diverged };

  Outcome outcome = Outcome::finished;
  std::shared_ptr<const Model> model;  // only if it finished; its precision is the start's
  std::int64_t n_steps = 0;
  double train_perplexity = 0;  // over the last epoch
};

// Told the share of the steps that is done, after each one. It returns false to stop the training.
using KeepGoing = std::function<bool(double share_done)>;

// Trains a copy of `start` on a text, which must not be empty. The words keep their cells. Python's
// fine_tune takes the same steps, with validation and checkpoints between them.
FineTuning fine_tune(const Model& start, const Text& text, const TrainingChoices& choices, int n_threads = 1,
                     const KeepGoing& keep_going = nullptr);

}  // namespace lightkern::lightrnn
