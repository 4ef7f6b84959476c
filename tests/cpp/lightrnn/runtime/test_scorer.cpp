#include <doctest/doctest.h>

#include <cmath>

#include "lightrnn/runtime/models.hpp"
#include "lightrnn/runtime/scorer.hpp"
#include "lightrnn/runtime/search/suggester.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

Words words_of(const LanguageModel& model, std::string_view line) {
  Words words;
  model.tokenizer.split(line, words);
  return words;
}

std::vector<std::pair<std::string, double>> as_pairs(const std::vector<Suggestion>& suggestions) {
  std::vector<std::pair<std::string, double>> pairs;
  pairs.reserve(suggestions.size());
  for (const Suggestion& suggestion : suggestions)
    pairs.emplace_back(suggestion.word, suggestion.probability);
  return pairs;
}

}  // namespace

TEST_CASE("sentences, single words and corpora are scored by the same rules") {
  const std::vector<std::string> known = random_spellings(kWords);
  const std::vector<std::string> words{known[2], known[50], "zebra", known[99], "<unk>", known[3]};
  const std::vector<Word> ids{2, 50, kUnknownWord, 99, kUnknownWord, 3, kEndMark};
  const std::string line = joined(words, ' ');
  for (const Precision precision : {Precision::float32, Precision::int8}) {
    const LanguageModel model = random_language_model(precision);
    const Scorer scorer(model, 2.5);
    for (const bool starts : {true, false}) {
      const WordScores scores = scorer.score_words(line, {starts, true});
      REQUIRE(scores.lengths == std::vector<std::size_t>{7});
      State state = scorer.state_after({}, starts);
      for (std::size_t index = 0; index < ids.size(); ++index) {
        Step step = scorer.advance(scorer.forecast(state), scores.words[index]);
        CHECK(step.log10 == doctest::Approx(scores.log10[index]).epsilon(1e-5));
        CHECK(scores.is_unknown[index] == (ids[index] == kUnknownWord));
        state = std::move(step.next);
      }
      const Step whole = scorer.advance(scorer.forecast(scorer.state_after({}, starts)), line);
      CHECK(whole.log10 == doctest::Approx(scorer.score(line, {starts, false})).epsilon(1e-5));
      CHECK(scorer.advance(scorer.forecast(whole.next), " </s>\n").log10 ==
            doctest::Approx(scores.log10.back()));
      const Step nothing = scorer.advance(scorer.forecast(whole.next), " ");
      CHECK((nothing.log10 == 0 && nothing.next.lstm == whole.next.lstm &&
             nothing.next.unread == whole.next.unread));
    }
    const double unpenalised = Scorer(model, 0).score(line);
    CHECK(scorer.score(line) == doctest::Approx(unpenalised - 5));
    CHECK(Scorer(model).score(line) == doctest::Approx(unpenalised - 12));
    const Evaluation evaluation = scorer.evaluate({{ids.data(), 7}}, Context::lines, 1);
    CHECK(evaluation.perplexity == doctest::Approx(std::pow(10, -unpenalised / 7)).epsilon(1e-4));
    CHECK(evaluation.n_unknown == 2);
    CHECK(scorer.score("", {true, false}) == 0);
    CHECK_THROWS_AS(Scorer(model, -1), std::invalid_argument);
  }
}

TEST_CASE("completions are the likeliest words that start with the letters") {
  const LanguageModel model = random_language_model();
  const std::vector<std::string> known = random_spellings(kWords);
  const State state = Scorer(model).state_after(words_of(model, known[7]));
  const Vector<double> log_probs = WordSearch(Predictor(*model.network), state).word_log_probs();
  for (const auto& [typed, letters] :
       {std::pair{"", ""}, {"Я", "я"}, {"a猫", "a猫"}, {"<", "<"}, {"q", "q"}}) {
    for (const bool skip_marks : {true, false}) {
      std::vector<std::pair<std::string, double>> expected;
      for (Word word = skip_marks ? 2 : 0; word < kWords; ++word) {
        if (known[word].rfind(letters, 0) == 0) expected.emplace_back(known[word], std::exp(log_probs(word)));
      }
      std::sort(expected.begin(), expected.end(),
                [](const auto& first, const auto& second) { return first.second > second.second; });
      expected.resize(std::min<std::size_t>(expected.size(), 5));
      CHECK(as_pairs(predict_next(model, state, {5, typed, skip_marks})) == expected);
    }
  }
}

TEST_CASE("a suggester answers alike whatever was typed and deleted before") {
  const LanguageModel model = random_language_model(Precision::int8);
  const std::vector<std::string> keys{"a", "b", "Я", "猫", " ", " ", " "};
  std::mt19937 random(4);
  Suggester suggester(model);
  std::vector<std::string> texts{""};
  for (int step = 1; step <= 600; ++step) {
    if (step % 150 == 0) {
      texts.resize(texts.size() / 8 + 1);  // further back than it remembers
    } else if (random() % 5 == 0 && texts.size() > 1) {
      texts.pop_back();
    } else {
      texts.push_back(texts.back() + keys[random() % keys.size()]);
    }
    const std::string_view typed = texts.back();
    const std::size_t start = typed.rfind(' ') + 1;
    const State state = Scorer(model).state_after(words_of(model, typed.substr(0, start)));
    CHECK(as_pairs(suggester.suggest(typed, 3)) ==
          as_pairs(predict_next(model, state, {3, typed.substr(start)})));
  }
  const auto at_start = as_pairs(suggester.suggest("Я", 3));
  CHECK(at_start.size() == 3);
  CHECK(as_pairs(suggester.suggest("a b\nя", 3)) == at_start);
  CHECK(as_pairs(suggester.suggest("ab ab! Я", 3)) == at_start);
  CHECK(as_pairs(suggester.suggest("ab ab! я", 3)) != at_start);
  const auto first_words = as_pairs(suggester.suggest("", 3));
  CHECK(as_pairs(suggester.suggest("ab ab! ", 3)) == first_words);
  CHECK(as_pairs(suggester.suggest("ab ab, ", 3)) != first_words);
}
