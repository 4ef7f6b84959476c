#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/network/evaluation.hpp"
#include "lightrnn/training/fine_tuning.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

std::vector<Word> repeated_line(int n_lines) {
  std::vector<Word> words;
  for (int line = 0; line < n_lines; ++line) words.insert(words.end(), {3, 5, 9, kEndMark});
  return words;
}

double mean_loss(const Model& model, const std::vector<Word>& words) {
  Vector<double> losses(words.size());
  word_losses(model, text_of(words), Context::running, 1, losses.data());
  return losses.mean();
}

}  // namespace

TEST_CASE("fine-tuning learns a text in a new model of the same precision, and reports its progress") {
  const std::vector<Word> words = repeated_line(100);
  TrainingChoices choices;
  choices.epochs = 20;
  choices.learning_rate = 0.03;
  choices.dropout = 0;
  for (const Model& start : small_models()) {
    const double before = mean_loss(start, words);
    std::vector<double> shares;
    const FineTuning tuned = fine_tune(start, text_of(words), choices, 1, [&](double share) {
      shares.push_back(share);
      return true;
    });
    REQUIRE(tuned.outcome == FineTuning::Outcome::finished);
    CHECK(tuned.model->precision() == start.precision());
    CHECK(mean_loss(*tuned.model, words) < before / 4);
    CHECK(std::log(tuned.train_perplexity) < before / 4);
    CHECK(mean_loss(start, words) == before);
    CHECK(static_cast<std::int64_t>(shares.size()) == tuned.n_steps);
    CHECK(shares.back() == 1);
  }
}

TEST_CASE("fine-tuning that is stopped, or diverges, gives no model") {
  const Model start = std::move(small_models().front());
  const std::vector<Word> words = repeated_line(100);
  const FineTuning stopped = fine_tune(start, text_of(words), {}, 1, [](double) { return false; });
  CHECK((stopped.outcome == FineTuning::Outcome::stopped && stopped.n_steps == 1 && !stopped.model));

  TrainingChoices choices;
  choices.learning_rate = 1e9;
  const FineTuning diverged = fine_tune(start, text_of(words), choices);
  CHECK((diverged.outcome == FineTuning::Outcome::diverged && !diverged.model));

  choices.learning_rate = NAN;
  CHECK_THROWS_AS(fine_tune(start, text_of(words), choices), std::invalid_argument);
  CHECK_THROWS_AS(fine_tune(start, {}, {}), std::invalid_argument);
}

TEST_CASE("with nothing to validate on, repeating a text does not move a model further") {
  const Shape shape = small_shape(true);
  const WordTable table(shape, small_cells(shape));
  const auto reach = [&](int n_lines, bool is_validated) {
    const TextSize size = measure_text(text_of(repeated_line(n_lines)), table);
    CHECK(size.n_symbols == 6 * n_lines);
    const Recipe recipe = choose_recipe(shape, {size, true, is_validated, std::nullopt}, {});
    return recipe.learning_rate * recipe.epochs * recipe.steps_per_epoch;
  };
  CHECK(reach(5000, false) == doctest::Approx(reach(500, false)));
  CHECK(reach(5000, true) > 5 * reach(500, true));
}
