#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/network/evaluation.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

TEST_CASE("next-word probabilities sum to one, with empty cells and rows") {
  for (const Model& model : small_models()) {
    double total = 0;
    for (Word word = 0; word < model.shape().n_words; ++word) {
      Matrix<float> state = start_state(model);
      total += std::exp(read_word(model, state, word));
    }
    CHECK(std::abs(total - 1) < 1e-5);
  }
}

TEST_CASE("batched losses equal those of reading one word at a time") {
  const std::vector<Word> words = random_words(7000);
  for (const Model& model : small_models()) {
    for (const Context context : {Context::running, Context::lines, Context::pieces}) {
      std::vector<double> losses(words.size());
      word_losses(model, text_of(words), context, 2, losses.data());
      Matrix<float> state = start_state(model);
      Index n_wrong = 0;
      for (std::size_t token = 0; token < words.size(); ++token) {
        n_wrong += !(std::abs(losses[token] + read_word(model, state, words[token])) < 1e-4);
        if (context == Context::lines && words[token] == kEndMark) state = start_state(model);
      }
      CHECK(n_wrong == 0);
    }
  }
}

TEST_CASE("a table that repeats or lacks a word is refused") {
  const Shape shape = small_shape(false);
  for (const Word wrong : {Word{7}, kEmpty, Word{11}, Word{-2}}) {
    Matrix<Word> cells = small_cells(shape);
    cells(0, 0) = wrong;
    CHECK_THROWS_AS(WordTable(shape, cells), std::invalid_argument);
  }
}
