#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "lightrnn/evaluation.hpp"
#include "lightrnn/generation.hpp"
#include "lightrnn/line_scores.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;

namespace {

constexpr Word kWords = 100;

// Random weights and a shuffled table, with empty cells and one empty row.
Model random_model(Index n_dedicated) {
  const Shape shape{kWords, n_dedicated + 22, 5, n_dedicated, 7, 9, 2, false, true};
  std::mt19937 random(1);
  std::uniform_real_distribution<float> weight(-1.5F, 1.5F);
  std::vector<float> values(Layout(shape).size);
  for (float& value : values) value = weight(random);
  Matrix<Word> cells = Matrix<Word>::Constant(shape.n_rows, shape.n_columns, kEmpty);
  for (Word word = 0; word < n_dedicated; ++word) cells(word, 0) = word;
  Word* shared = &cells(n_dedicated, 0);
  std::iota(shared, shared + kWords - n_dedicated, n_dedicated);
  std::shuffle(shared, shared + 21 * shape.n_columns, random);
  return {shape, std::move(values), cells};
}

}  // namespace

TEST_CASE("word by word, the predictor agrees with the batched pass") {
  for (const Index n_dedicated : {0, 4}) {
    const Model model = random_model(n_dedicated);
    const Predictor predictor(model);
    const std::vector<Word> words{5, 2, 99, 0, 0, 3, 41, 41, 0};
    std::vector<double> losses(words.size());
    word_losses(model, {words.data(), static_cast<Index>(words.size())}, Context::lines, 1, losses.data());
    State scored = predictor.start(), read = predictor.start();
    for (std::size_t index = 0; index < words.size(); ++index) {
      const Vector<double> all = predictor.word_log_probs(predictor.forecast(read));
      CHECK(all.array().exp().sum() == doctest::Approx(1).epsilon(1e-5));
      CHECK(all(words[index]) == doctest::Approx(-losses[index]).epsilon(1e-5));
      const auto [log_prob, next] = predictor.score(predictor.forecast(scored), words[index]);
      CHECK(log_prob == doctest::Approx(-losses[index]).epsilon(1e-5));
      scored = next;
      read = predictor.read(read, words[index]);
    }
    CHECK_THROWS_AS(predictor.read(read, kWords), std::invalid_argument);
    CHECK_THROWS_AS(predictor.score(predictor.forecast(read), -1), std::invalid_argument);
  }
}

TEST_CASE("lines that share their first words score as they do apart") {
  std::mt19937 random(2);
  std::vector<Word> words;
  for (int line = 0; line < 1200; ++line) {
    // Few choices early on give shared beginnings, repeated lines and empty ones.
    for (unsigned depth = 0, length = random() % 8; depth < length; ++depth) {
      words.push_back(static_cast<Word>(1 + random() % (depth < 2 ? 6 : kWords - 1)));
    }
    words.push_back(kEndMark);
  }
  const Text text{words.data(), static_cast<Index>(words.size())};
  for (const Index n_dedicated : {0, 4}) {
    const Model model = random_model(n_dedicated);
    Vector<double> losses(text.size), alone(text.size), threaded(text.size);
    word_losses(model, text, Context::lines, 1, losses.data());
    score_lines(model, text, 1, alone.data());
    score_lines(model, text, 4, threaded.data());
    CHECK((alone + losses).cwiseAbs().maxCoeff() < 1e-4);
    CHECK(alone == threaded);
    const std::vector<Word> unended{5}, outside{kWords, kEndMark};
    CHECK_THROWS_AS(score_lines(model, {unended.data(), 1}, 1, alone.data()), std::invalid_argument);
    CHECK_THROWS_AS(score_lines(model, {outside.data(), 2}, 1, alone.data()), std::invalid_argument);
  }
}

TEST_CASE("the pruned search finds the words that sorting them all does") {
  const Model model = random_model(4);
  const Predictor predictor(model);
  const auto is_odd = [](Word word) { return word % 2 == 1; };
  State state = predictor.start();
  for (Word next = 1; next < 30; ++next) {
    const Forecast forecast = predictor.forecast(state);
    const Vector<double> all = predictor.word_log_probs(forecast);
    std::vector<Word> expected;
    for (Word word = 1; word < kWords; word += 2) expected.push_back(word);
    std::sort(expected.begin(), expected.end(), [&](Word first, Word second) {
      return std::pair(all(first), second) > std::pair(all(second), first);
    });
    for (const Index k : {1, 7, 500}) {
      std::vector<Word> found;
      for (const ScoredWord& entry : predictor.top_words(forecast, k, is_odd)) found.push_back(entry.word);
      CHECK(found == std::vector<Word>(expected.begin(), expected.begin() + std::min<Index>(k, kWords / 2)));
    }
    state = predictor.read(state, next);
  }
}

TEST_CASE("samples follow the tempered probabilities of the words that are not banned") {
  constexpr int kDraws = 4000;
  const Model model = random_model(4);
  const Predictor predictor(model);
  const Forecast first = predictor.forecast(predictor.start());
  const Word banned = predictor.top_words(first, 1, [](Word word) { return word != kEndMark; })[0].word;
  for (const double temperature : {0.5, 1.0, 3.0}) {
    Vector<double> expected = (predictor.word_log_probs(first) / temperature).array().exp();
    expected(banned) = 0;
    expected *= kDraws / expected.sum();
    Vector<double> counts = Vector<double>::Zero(kWords);
    for (std::uint64_t seed = 0; seed < kDraws; ++seed) {
      const std::vector<Word> words = generate(predictor, predictor.start(), {1, temperature, banned, seed});
      ++counts(words.empty() ? kEndMark : words[0]);
    }
    CHECK(counts(banned) == 0);
    CHECK(((counts - expected).array().abs() < 4 * expected.array().sqrt() + 2).all());
  }
}
