#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "lightrnn/network/evaluation.hpp"
#include "lightrnn/runtime/line_scores.hpp"
#include "lightrnn/runtime/models.hpp"
#include "lightrnn/runtime/search/generation.hpp"
#include "lightrnn/runtime/search/word_search.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

TEST_CASE("word by word, the predictor agrees with the batched pass") {
  for (const Index n_dedicated : {0, 4}) {
    const auto network = random_network(n_dedicated);
    const Model& model = *network;
    const Predictor predictor(model);
    const std::vector<Word> words{5, 2, 99, 0, 0, 3, 41, 41, 0};
    std::vector<double> losses(words.size());
    word_losses(model, {words.data(), static_cast<Index>(words.size())}, Context::lines, 1, losses.data());
    State scored = predictor.start(), read = predictor.start();
    for (std::size_t index = 0; index < words.size(); ++index) {
      const Vector<double> all = WordSearch(predictor, read).word_log_probs();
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
    const auto network = random_network(n_dedicated);
    const Model& model = *network;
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
  const auto network = random_network(4);
  const Model& model = *network;
  const Predictor predictor(model);
  Candidates odd = Candidates::none(model);
  for (Word word = 1; word < kWords; word += 2) odd.add(word);
  State state = predictor.start();
  for (Word next = 1; next < 30; ++next) {
    const Vector<double> all = WordSearch(predictor, state).word_log_probs();
    WordSearch search(predictor, state);
    std::vector<Word> expected;
    for (Word word = 1; word < kWords; word += 2) expected.push_back(word);
    std::sort(expected.begin(), expected.end(), [&](Word first, Word second) {
      return std::pair(all(first), second) > std::pair(all(second), first);
    });
    for (const Index k : {1, 7, 500}) {
      std::vector<Word> found;
      for (const ScoredWord& entry : search.top_words(k, odd)) found.push_back(entry.word);
      CHECK(found == std::vector<Word>(expected.begin(), expected.begin() + std::min<Index>(k, kWords / 2)));
    }
    state = predictor.read(state, next);
  }
}

TEST_CASE("samples follow the tempered probabilities of the words other than <unk>") {
  constexpr int kDraws = 4000;
  const auto network = random_network(4);
  const Model& model = *network;
  const Predictor predictor(model);
  const Vector<double> log_probs = WordSearch(predictor, predictor.start()).word_log_probs();
  REQUIRE(kDraws * std::exp(log_probs(kUnknownWord)) > 10);
  for (const double temperature : {0.5, 1.0, 3.0}) {
    Vector<double> expected = (log_probs / temperature).array().exp();
    expected(kUnknownWord) = 0;
    expected *= kDraws / expected.sum();
    Vector<double> counts = Vector<double>::Zero(kWords);
    for (std::uint64_t seed = 0; seed < kDraws; ++seed) {
      const std::vector<Word> words =
          sample_words(predictor, predictor.start(), {1, temperature, true, seed});
      ++counts(words.empty() ? kEndMark : words[0]);
    }
    CHECK(counts(kUnknownWord) == 0);
    CHECK(((counts - expected).array().abs() < 4 * expected.array().sqrt() + 2).all());
  }
}
