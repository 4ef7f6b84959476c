#include <doctest/doctest.h>

#include <map>

#include "lightrnn/fixtures.hpp"
#include "lightrnn/training/neighbours.hpp"
#include "lightrnn/training/shuffled_segments.hpp"
#include "lightrnn/training/word_features.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

TEST_CASE("shuffled segments start at line starts and cover each word once a pass") {
  const std::vector<Word> words = random_words(5000);
  ShuffledSegments segments(text_of(words), 150, 3);
  std::int64_t n_dealt = 0;
  std::vector<int> visits(words.size());
  for (Index n_read = 0; n_read < Index{2} * 5000;) {
    const Segment segment = segments.next(n_dealt);
    CHECK((segment.begin == 0 || words[segment.begin - 1] == kEndMark));
    for (auto token = segment.begin; token < segment.end; ++token, ++n_read) ++visits[token];
  }
  CHECK(visits == std::vector<int>(words.size(), 2));
}

TEST_CASE("neighbour counts equal a plain map's") {
  std::mt19937 generator(4);
  std::vector<Word> words(20000);
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> expected, counted;
  Word previous = kEndMark;
  for (Word& word : words) {
    word = static_cast<Word>(generator() % 70);
    ++expected[{previous, word}];
    previous = word;
  }
  for (const PairCount& pair : count_neighbours(text_of(words)))
    counted[{pair.first, pair.second}] = pair.count;
  CHECK(counted == expected);
}

TEST_CASE("feature sums add up the state before each word's row and before its column") {
  const Shape shape = small_shape(false);
  const Model model(shape, random_weights<float>(shape), small_cells(shape));
  const std::vector<Word> words = random_words(300);
  Matrix<float> sums = Matrix<float>::Zero(11, 11), expected = sums, sample(300, 10);
  const std::vector<Word> backwards{10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  CHECK(sum_features(model, text_of(words), backwards, 2, {sums, sample}) == 300);
  Matrix<float> state = start_state(model);
  for (const Word word : words) {
    Matrix<float> after_row = state;
    const Symbol row = model.table().row(word);
    model.advance(&row, after_row);
    expected.row(word).head(5) += state.row(0).segment(10, 5);
    expected(word, 10) += 1;
    expected.row(word).segment(5, 5) += after_row.row(0).segment(10, 5);
    read_word(model, state, word);
  }
  CHECK((sums.colwise().reverse() - expected).norm() < 1e-3);
  CHECK((sample.colwise().sum() - expected.leftCols(10).colwise().sum()).norm() < 1e-3);
}
