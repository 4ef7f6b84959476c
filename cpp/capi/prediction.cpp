#include <algorithm>
#include <cmath>

#include "capi/handles.hpp"
#include "lightrnn/runtime/search/generation.hpp"

namespace lightkern::capi {
namespace {

bool can_suggest(int k, const lk_suggestion** suggestions) {
  return holds(k >= 1, "k must be at least 1") && is_given(suggestions, "suggestions");
}

int hand_out(std::vector<lightrnn::Suggestion> found, lk_session& session,
             const lk_suggestion** suggestions) {
  session.strings.resize(found.size());
  session.suggestions.clear();
  for (std::size_t i = 0; i < found.size(); ++i) {
    session.strings[i] = std::move(found[i].word);
    session.suggestions.push_back({session.strings[i].c_str(), found[i].probability});
  }
  *suggestions = session.suggestions.data();
  return static_cast<int>(found.size());
}

}  // namespace
}  // namespace lightkern::capi

using namespace lightkern::capi;
namespace lightrnn = lightkern::lightrnn;

int lk_suggest(lk_session* session, const char* typed, int k, const lk_suggestion** suggestions) {
  return guarded([&]() -> int {
    if (!is_given(session, "session") || !is_given(typed, "typed") || !can_suggest(k, suggestions))
      return Failure{};
    const std::string text = from_c_string(typed);
    return hand_out(session->suggester.suggest(text, k, session->matching, session->memory.get()), *session,
                    suggestions);
  });
}

int lk_set_matching(lk_session* session, int max_typos, unsigned flags) {
  if (!is_given(session, "session") || !has_only(flags, LK_IGNORE_CASE)) return Failure{};
  if (max_typos < 0 || max_typos > lightrnn::kMostTypos) return fail("max_typos must be 0, 1 or 2");
  session->matching = {max_typos, (flags & LK_IGNORE_CASE) != 0};
  return 0;
}

const char* lk_unfinished_word(const lk_model* model, const char* typed) {
  return guarded([&]() -> const char* {
    if (!is_given(model, "model") || !is_given(typed, "typed")) return Failure{};
    const char* first = typed + (std::string_view(typed).find_last_of("\r\n") + 1);
    const std::string line = from_c_string(first);
    const std::size_t start = model->shared->tokenizer.unfinished_word_start(line);
    return first + to_c_string(std::string_view(line).substr(0, start)).size();
  });
}

int lk_predict_next(lk_session* session, const lk_state* state, const char* letters, int k,
                    const lk_suggestion** suggestions) {
  return guarded([&]() -> int {
    if (!are_of_one_model(session, state) || !is_given(letters, "letters") || !can_suggest(k, suggestions)) {
      return Failure{};
    }
    const std::string typed = from_c_string(letters);
    lightrnn::Query query{k, typed};
    query.matching = session->matching;
    return hand_out(lightrnn::predict_next(*session->model, *state->shared, query, session->memory.get()),
                    *session, suggestions);
  });
}

const char* lk_generate(lk_session* session, const char* prefix, int max_words, double temperature,
                        uint64_t seed) {
  return guarded([&]() -> const char* {
    if (!is_given(session, "session") || !is_given(prefix, "prefix")) return Failure{};
    if (max_words < 0) return fail("max_words must be at least 0");
    if (!std::isfinite(temperature) || temperature < 0)
      return fail("temperature must be a finite number of at least 0");
    lightrnn::Words words;
    session->model->tokenizer.split(from_c_string(prefix), words);
    const lightrnn::Sampling sampling{max_words, temperature, /*skip_unknown=*/true, seed};
    session->strings = {lightrnn::generate(*session->model, session->scorer().state_after(words), sampling)};
    return session->strings.front().c_str();
  });
}
