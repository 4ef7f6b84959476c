#pragma once

#include <cstdint>
#include <optional>

#include "lightrnn/training/trainer.hpp"

// What "auto" means for each argument of training and of fine-tuning, once the shape is known.
namespace lightkern::lightrnn {

// What the user asked for. An empty choice is "auto".
struct TrainingChoices {
  std::optional<std::int64_t> epochs, batch_size, bptt;
  std::optional<double> dropout, learning_rate, weight_decay;
  std::uint64_t seed = 0;
};

// Why these choices cannot be followed, or nullptr.
const char* choices_fault(const TrainingChoices& choices);

// What the recipe needs to know of the training text.
struct TextSize {
  std::int64_t n_tokens = 0;
  std::int64_t n_symbols = 0;  // two for each token, but one for a dedicated word
  double distinct_share = 1;   // of the tokens, with a repeated line counted once; for fine-tuning only
};

TextSize measure_text(const Text& text, const WordTable& table);

struct TrainingTask {
  TextSize text;
  bool is_fine_tuning = false;
  bool is_validated = false;             // held-out text picks the best epoch
  std::optional<double> epochs_in_time;  // how many a time limit allows, if there is one
};

struct Recipe {
  std::int64_t epochs, steps_per_epoch;
  std::int64_t bptt;                              // words in one lane of a batch
  std::int64_t n_lanes, n_steps, segment_length;  // as in TrainerSettings
  double dropout, learning_rate, weight_decay;
  double max_gradient_norm, beta2, word_bias_rate, average_rate;  // as in OptimiserSettings
  std::int64_t widest_rotated;                                    // likewise
  std::uint64_t seed;

  TrainerSettings trainer_settings(int n_threads) const;
};

Recipe choose_recipe(const Shape& shape, const TrainingTask& task, const TrainingChoices& choices);

// The learning rate of step number `step`, from 0, of `n_steps`: a short warm-up, a plateau at `highest`,
// and a straight line down to zero. A run is as far along as its steps or its clock say, whichever is
// further.
float scheduled_rate(double highest, double step, double n_steps, double share_of_time = 0);

}  // namespace lightkern::lightrnn
