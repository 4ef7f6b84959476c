#include "lightrnn/training/recipe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "common/split_mix.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr std::int64_t kUsefulEpochs = 14;
constexpr std::int64_t kLeastSteps = 200;          // a tiny text needs more epochs than that
constexpr std::int64_t kTokenBudget = 20'000'000;  // read over all epochs, when no time limit is given
// Between resets of the state, which teach the model to score a lone sentence.
constexpr std::int64_t kSegmentWords = 400;
// With no held-out text to stop it, longer fine-tuning mostly forgets what the model knew.
constexpr std::int64_t kUnvalidatedEpochs = 2;

std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count - 1) / size + 1; }
std::int64_t nearest(double value) { return static_cast<std::int64_t>(std::nearbyint(value)); }
// The chosen values are shown to the user, so they are kept short.
double to_thousandths(double value) { return std::nearbyint(value * 1e3) / 1e3; }

// Interpolates between the values for 10⁴, 10⁵, 10⁶ and 10⁷ tokens.
double by_size(std::int64_t n_tokens, const std::array<double, 4>& values) {
  const double place = std::clamp(std::log10(static_cast<double>(n_tokens)) - 4, 0.0, 3.0);
  const std::size_t below = std::min<std::size_t>(static_cast<std::size_t>(place), 2);
  return values[below] + (values[below + 1] - values[below]) * (place - static_cast<double>(below));
}

// Sets bptt, n_lanes, n_steps, segment_length and steps_per_epoch.
void choose_batches(const TextSize& text, const TrainingChoices& choices, Recipe& recipe) {
  const std::int64_t usual_bptt = nearest(by_size(text.n_tokens, {12, 16, 24, 24}));
  const std::int64_t usual_lanes = 8 * nearest(by_size(text.n_tokens, {1, 2, 4, 5}));
  recipe.bptt = std::min(choices.bptt.value_or(usual_bptt), text.n_tokens);
  recipe.n_lanes = std::min(choices.batch_size.value_or(usual_lanes), divide_up(text.n_tokens, recipe.bptt));
  recipe.n_steps = nearest(static_cast<double>(recipe.bptt) * text.n_symbols / text.n_tokens);
  recipe.segment_length = std::min(kSegmentWords, divide_up(text.n_tokens, recipe.n_lanes));
  recipe.steps_per_epoch = divide_up(text.n_symbols, recipe.n_lanes * recipe.n_steps);
}

bool risks_forgetting(const TrainingTask& task) { return task.is_fine_tuning && !task.is_validated; }

std::int64_t usual_epochs(const TrainingTask& task, std::int64_t steps_per_epoch) {
  const std::int64_t useful = risks_forgetting(task)
                                  ? kUnvalidatedEpochs
                                  : std::max(kUsefulEpochs, divide_up(kLeastSteps, steps_per_epoch));
  return task.epochs_in_time ? useful : std::min(useful, divide_up(kTokenBudget, task.text.n_tokens));
}

// Overfitting takes both many parameters for each token, and many passes over the same text.
double usual_dropout(const Shape& shape, const TrainingTask& task, std::int64_t epochs) {
  const double capacity = std::sqrt(static_cast<double>(Layout(shape).size) / task.text.n_tokens);
  const double passes = std::min(static_cast<double>(epochs), task.epochs_in_time.value_or(kInfinity));
  const double repetition = std::clamp((passes - 1) / 8, 0.0, 1.0);
  return to_thousandths(std::min(0.17 * capacity, 0.35) * repetition);
}

double rate_from_scratch(const Shape& shape) {
  return std::nearbyint(1e4 * std::min(0.1 / std::sqrt(shape.hidden_size), 0.02)) / 1e4;
}

// What a model forgets follows its steps times their rate, whatever the text: 20 steps at the full rate
// cost about a tenth of its general perplexity. More text may move it further, by the root of its
// distinct lines' steps.
double share_of_rate_that_spares_the_model(const TextSize& text, std::int64_t n_steps) {
  constexpr double kHarmlessSteps = 20;
  const double distinct_steps = std::max(kHarmlessSteps, n_steps * text.distinct_share);
  return std::min(1.0, std::sqrt(kHarmlessSteps * distinct_steps) / n_steps);
}

double usual_rate(const Shape& shape, const TrainingTask& task, const TrainingChoices& choices,
                  std::int64_t n_steps) {
  if (!task.is_fine_tuning) return rate_from_scratch(shape);
  const double rate = rate_from_scratch(shape) / 3;
  const bool is_lowered = risks_forgetting(task) && !choices.epochs;
  return is_lowered ? rate * share_of_rate_that_spares_the_model(task.text, n_steps) : rate;
}

// Left alone, a weight would shrink by a third in an epoch.
double usual_decay(const Shape& shape, const TrainingTask& task, std::int64_t steps_per_epoch) {
  if (task.is_fine_tuning) return 0;
  return to_thousandths(std::clamp(0.4 / (rate_from_scratch(shape) * steps_per_epoch), 0.03, 0.2));
}

// Rotating a matrix's gradient costs two products for each of its columns, beside the three that each
// position of a batch costs. So up to this width it adds at most a third. Fine-tuning is over before the
// axes are known.
std::int64_t widest_worth_rotating(const TrainingTask& task, const Recipe& recipe) {
  return task.is_fine_tuning ? 0 : recipe.n_lanes * recipe.n_steps / 2;
}

}  // namespace

const char* choices_fault(const TrainingChoices& choices) {
  const std::int64_t epochs = choices.epochs.value_or(1);
  const double dropout = choices.dropout.value_or(0), rate = choices.learning_rate.value_or(1);
  const double decay = choices.weight_decay.value_or(0);
  if (epochs < 1 || epochs > 1'000'000'000) return "epochs must be from 1 to 1,000,000,000";
  if (choices.batch_size.value_or(1) < 1) return "batch_size must be at least 1";
  if (choices.bptt.value_or(1) < 1) return "bptt must be at least 1";
  if (!(0 <= dropout && dropout < 1)) return "dropout must be at least 0 and below 1";
  if (!(0 < rate && rate < kInfinity)) return "learning_rate must be a finite number above 0";
  if (!(0 <= decay && decay < kInfinity)) return "weight_decay must be a finite number, 0 or more";
  return nullptr;
}

TextSize measure_text(const Text& text, const WordTable& table) {
  require(text.size > 0, "training needs a text");
  TextSize size{text.size};
  std::vector<std::pair<std::uint64_t, Index>> lines;  // each line's hash, and its length
  for (const Segment& line : split_lines(text)) {
    std::uint64_t hash = 0;
    for (auto token = line.begin; token < line.end; ++token) {
      const Word word = text.words[token];
      require(0 <= word && word < table.n_words(), "the text holds a word index outside the vocabulary");
      size.n_symbols += table.expects_column(table.row(word)) ? 2 : 1;
      hash = split_mix(hash, word);
    }
    lines.emplace_back(hash, line.length());
  }
  std::sort(lines.begin(), lines.end());
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  double n_distinct = 0;
  for (const auto& [hash, length] : lines) n_distinct += length;
  size.distinct_share = n_distinct / text.size;
  return size;
}

Recipe choose_recipe(const Shape& shape, const TrainingTask& task, const TrainingChoices& choices) {
  require_no(choices_fault(choices));
  require(0 < task.text.n_tokens && task.text.n_tokens <= task.text.n_symbols, "training needs a text");
  Recipe recipe{};
  choose_batches(task.text, choices, recipe);
  recipe.epochs = choices.epochs.value_or(usual_epochs(task, recipe.steps_per_epoch));
  recipe.dropout = choices.dropout.value_or(usual_dropout(shape, task, recipe.epochs));
  recipe.learning_rate = choices.learning_rate.value_or(
      usual_rate(shape, task, choices, recipe.epochs * recipe.steps_per_epoch));
  recipe.weight_decay = choices.weight_decay.value_or(usual_decay(shape, task, recipe.steps_per_epoch));
  recipe.max_gradient_norm = 1;
  recipe.beta2 = 0.999;
  recipe.word_bias_rate = 0.02;  // at the full rate, Adam drives rare words' biases far too low
  recipe.average_rate = std::clamp(2.0 / recipe.steps_per_epoch, 0.002, 1.0);
  recipe.widest_rotated = widest_worth_rotating(task, recipe);
  recipe.seed = choices.seed;
  return recipe;
}

TrainerSettings Recipe::trainer_settings(int n_threads) const {
  TrainerSettings settings;
  settings.n_lanes = static_cast<Index>(n_lanes);
  settings.n_steps = static_cast<Index>(n_steps);
  settings.segment_length = static_cast<Index>(segment_length);
  settings.dropout.input = settings.dropout.hidden = settings.dropout.recurrent = static_cast<float>(dropout);
  settings.optimiser.weight_decay = static_cast<float>(weight_decay);
  settings.optimiser.max_gradient_norm = static_cast<float>(max_gradient_norm);
  settings.optimiser.beta2 = static_cast<float>(beta2);
  settings.optimiser.word_bias_rate = static_cast<float>(word_bias_rate);
  settings.optimiser.average_rate = static_cast<float>(average_rate);
  settings.optimiser.widest_rotated = static_cast<Index>(widest_rotated);
  settings.seed = seed;
  settings.n_threads = n_threads;
  return settings;
}

float scheduled_rate(double highest, double step, double n_steps, double share_of_time) {
  constexpr double kMostWarmUpSteps = 100, kDecayFrom = 0.3;
  const double warm_up = (step + 1) / std::min(kMostWarmUpSteps, n_steps / 20);
  const double decay = (1 - std::max(step / n_steps, share_of_time)) / (1 - kDecayFrom);
  const double rate = highest * std::clamp(std::min(warm_up, decay), 0.0, 1.0);
  return static_cast<float>(std::min<double>(rate, std::numeric_limits<float>::max()));
}

}  // namespace lightkern::lightrnn
