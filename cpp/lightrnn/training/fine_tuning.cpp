#include "lightrnn/training/fine_tuning.hpp"

#include <cmath>

namespace lightkern::lightrnn {
namespace {

// Takes the recipe's steps, and leaves in `average` the running average of the weights that it held. All
// else that training needs is freed on return, before the new model is built.
FineTuning follow_recipe(const Model& start, const Text& text, const Recipe& recipe, int n_threads,
                         const KeepGoing& keep_going, std::vector<float>& average) {
  const TrainerSettings settings = recipe.trainer_settings(n_threads);
  std::vector<float> weights = average, first_moment(average.size()), second_moment(average.size());
  std::vector<Lane> lanes(settings.n_lanes);
  std::vector<float> states(settings.n_lanes * start.state_size());
  FineTuning result;
  std::int64_t n_dealt = 0;
  const OptimiserBuffers buffers{weights.data(), first_moment.data(), second_moment.data(), average.data()};
  Trainer trainer(start.shape(), start.table(), text, settings,
                  {buffers, lanes.data(), states.data(), &result.n_steps, &n_dealt});

  const auto all_steps = static_cast<double>(recipe.epochs * recipe.steps_per_epoch);
  for (std::int64_t epoch = 0; epoch < recipe.epochs; ++epoch) {
    Progress of_epoch;
    for (std::int64_t step = 0; step < recipe.steps_per_epoch; ++step) {
      const float rate = scheduled_rate(recipe.learning_rate, static_cast<double>(result.n_steps), all_steps);
      const Progress of_step = trainer.run(&rate, 1);
      if (std::isnan(of_step.loss)) return {FineTuning::Outcome::diverged, nullptr, result.n_steps};
      if (keep_going && !keep_going(result.n_steps / all_steps))
        return {FineTuning::Outcome::stopped, nullptr, result.n_steps};
      of_epoch.loss += of_step.loss;
      of_epoch.n_words += of_step.n_words;
    }
    result.train_perplexity = std::exp(of_epoch.loss / std::max<Index>(of_epoch.n_words, 1));
  }
  return result;
}

}  // namespace

FineTuning fine_tune(const Model& start, const Text& text, const TrainingChoices& choices, int n_threads,
                     const KeepGoing& keep_going) {
  TrainingTask task;
  task.text = measure_text(text, start.table());
  task.is_fine_tuning = true;
  const Recipe recipe = choose_recipe(start.shape(), task, choices);

  std::vector<float> weights = start.float_weights();
  FineTuning result = follow_recipe(start, text, recipe, n_threads, keep_going, weights);
  if (result.outcome != FineTuning::Outcome::finished) return result;

  const Layout layout(start.shape());
  round_to_16_bits(layout, weights.data());
  result.model = std::make_shared<const Model>(start.shape(), store_floats(layout, std::move(weights)),
                                               start.table(), start.precision());
  return result;
}

}  // namespace lightkern::lightrnn
