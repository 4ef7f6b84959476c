#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "lightrnn/runtime/language_model.hpp"

namespace lightkern::lightrnn::testing {

constexpr Word kWords = 100;

// Random weights and a shuffled table, with empty cells and one empty row.
inline std::shared_ptr<const Model> random_network(Index n_dedicated,
                                                   Precision precision = Precision::float32) {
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
  return std::make_shared<const Model>(shape, std::move(values), cells, precision);
}

// The marks, and then distinct words whose letters take from one to four bytes. Many start with another.
inline std::vector<std::string> random_spellings(std::size_t count) {
  const std::vector<std::string> letters{"a", "b", "я", "猫", "𐐨"};
  std::mt19937 random(3);
  std::vector<std::string> words{"</s>", "<unk>"};
  while (words.size() < count) {
    std::string word;
    for (auto length = 1 + random() % 6; length > 0; --length) word += letters[random() % letters.size()];
    if (std::find(words.begin(), words.end(), word) == words.end()) words.push_back(word);
  }
  return words;
}

inline std::string joined(const std::vector<std::string>& words, char separator) {
  std::string text;
  for (const std::string& word : words) text += word + separator;
  return text.substr(0, text.size() - 1);
}

inline LanguageModel random_language_model(Precision precision = Precision::float32) {
  const Tokenizer tokenizer{TokenizerKind::kPunctuation, /*lowercase=*/true, /*split_sentences=*/true};
  const Vocabulary vocabulary = *Vocabulary::from_text(joined(random_spellings(kWords), '\0'));
  return {random_network(4, precision), std::make_shared<const Vocabulary>(vocabulary), tokenizer,
          R"({"epochs":2})", R"([{"event":"start","epoch":0.0,"seconds":0.25}])"};
}

}  // namespace lightkern::lightrnn::testing
