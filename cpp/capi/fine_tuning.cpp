#include "lightrnn/training/fine_tuning.hpp"

#include <algorithm>

#include "capi/handles.hpp"

namespace lightkern::capi {
namespace {

using lightrnn::FineTuning;
using lightrnn::Word;

// The words of `text`, with an end mark after each line. A line ends at LF, CR or both, as in Python.
std::vector<Word> read_lines(const lightrnn::LanguageModel& model, std::string_view text) {
  std::vector<Word> tokens;
  lightrnn::Words words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    model.tokenizer.split(text.substr(0, end), words);
    for (std::size_t i = 0; i < words.size(); ++i)
      tokens.push_back(model.vocabulary->find_or_unknown(words[i]));
    if (!words.empty() || model.tokenizer.keep_blank_lines) tokens.push_back(lightrnn::kEndMark);
    text.remove_prefix(end);
    text.remove_prefix(text.substr(0, 2) == "\r\n" ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return tokens;
}

bool has_known_word(const std::vector<Word>& tokens) {
  return std::any_of(tokens.begin(), tokens.end(), [](Word word) { return word > lightrnn::kUnknownWord; });
}

lightrnn::TrainingChoices choices_of(const lk_tuning& tuning) {
  lightrnn::TrainingChoices choices;
  if (tuning.epochs != 0) choices.epochs = tuning.epochs;
  if (tuning.learning_rate != 0) choices.learning_rate = tuning.learning_rate;
  choices.seed = tuning.seed;
  return choices;
}

lk_model* fine_tuned(const lightrnn::LanguageModel& start, std::string_view text, const lk_tuning& tuning) {
  const lightrnn::TrainingChoices choices = choices_of(tuning);
  if (const char* fault = lightrnn::choices_fault(choices)) return fail(fault);
  const std::vector<Word> tokens = read_lines(start, text);
  if (!has_known_word(tokens))
    return fail("the text holds no word that the model knows, so there is nothing to learn");

  const auto keep_going = [&](double done) {
    return tuning.progress == nullptr || tuning.progress(done, tuning.context) == 0;
  };
  const FineTuning result = lightrnn::fine_tune(
      *start.network, {tokens.data(), static_cast<Index>(tokens.size())}, choices, 1, keep_going);
  if (result.outcome == FineTuning::Outcome::stopped) return fail("the fine-tuning was cancelled");
  if (result.outcome == FineTuning::Outcome::diverged)
    return fail("the fine-tuning diverged; lower the learning rate");

  lightrnn::LanguageModel tuned = start;
  tuned.network = result.model;
  tuned.history = "[]";  // the start's records are those of other weights
  return new lk_model{std::make_shared<const lightrnn::LanguageModel>(std::move(tuned))};
}

}  // namespace
}  // namespace lightkern::capi

using namespace lightkern::capi;

lk_model* lk_fine_tune(const lk_model* model, const char* text, const lk_tuning* tuning) {
  return guarded([&]() -> lk_model* {
    if (!is_given(model, "model") || !is_given(text, "text")) return Failure{};
    if (tuning != nullptr && tuning->size != sizeof(lk_tuning)) {
      return fail("tuning must start as LK_TUNING_INIT, from a lightkern.h no newer than the library");
    }
    const lk_tuning automatic = LK_TUNING_INIT;
    return fine_tuned(*model->shared, from_c_string(text), tuning != nullptr ? *tuning : automatic);
  });
}
