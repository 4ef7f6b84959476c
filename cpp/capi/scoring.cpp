#include <algorithm>
#include <cmath>

#include "capi/handles.hpp"

namespace lightkern::capi {
namespace {

// A batch is scored in parts of about this many words, so that its size does not decide the memory.
constexpr std::size_t kWordsAtOnce = 1 << 14;

void score_sentences(const lk_session& session, const char* const* sentences, std::size_t n_sentences,
                     lightrnn::Boundaries boundaries, double* scores) {
  std::vector<lightrnn::Words> part;
  std::size_t n_words = 0;
  for (std::size_t i = 0; i < n_sentences; ++i) {
    session.model->tokenizer.split(from_c_string(sentences[i]), part.emplace_back());
    n_words += part.back().size() + 1;
    if (n_words < kWordsAtOnce && i + 1 < n_sentences) continue;
    const std::vector<double> totals = session.scorer().score_words(part, boundaries, 1).totals();
    scores = std::copy(totals.begin(), totals.end(), scores);
    part.clear();
    n_words = 0;
  }
}

}  // namespace
}  // namespace lightkern::capi

using namespace lightkern::capi;
namespace lightrnn = lightkern::lightrnn;

double lk_score(const lk_model* model, const char* sentence) {
  return guarded([&]() -> double {
    if (!is_given(model, "model") || !is_given(sentence, "sentence")) return Failure{};
    return lightrnn::Scorer(*model->shared).score(from_c_string(sentence));
  });
}

lk_session* lk_session_new(const lk_model* model) {
  return guarded([&]() -> lk_session* {
    if (!is_given(model, "model")) return Failure{};
    return new lk_session(model->shared);
  });
}

void lk_session_free(lk_session* session) { delete session; }

int lk_set_unknown_penalty(lk_session* session, double penalty) {
  if (!is_given(session, "session")) return Failure{};
  if (!std::isfinite(penalty) || penalty < 0)
    return fail("the penalty must be a finite number of at least 0");
  session->unknown_penalty = penalty;
  return 0;
}

int lk_score_batch(lk_session* session, const char* const* sentences, size_t n_sentences, unsigned flags,
                   double* scores) {
  return guarded([&]() -> int {
    if (!is_given(session, "session") || !has_only(flags, LK_NO_START | LK_NO_END)) return Failure{};
    if (n_sentences == 0) return 0;
    if (!is_given(sentences, "sentences") || !is_given(scores, "scores")) return Failure{};
    if (std::count(sentences, sentences + n_sentences, nullptr) > 0)
      return fail("one of the sentences is NULL");
    score_sentences(*session, sentences, n_sentences, boundaries_of(flags), scores);
    return 0;
  });
}

int lk_score_words(lk_session* session, const char* sentence, unsigned flags, const lk_word_score** words) {
  return guarded([&]() -> int {
    if (!is_given(session, "session") || !is_given(sentence, "sentence") || !is_given(words, "words") ||
        !has_only(flags, LK_NO_START | LK_NO_END)) {
      return Failure{};
    }
    const lightrnn::WordScores scores =
        session->scorer().score_words(from_c_string(sentence), boundaries_of(flags));
    session->strings.resize(scores.words.size());
    session->word_scores.clear();
    for (std::size_t i = 0; i < scores.words.size(); ++i) {
      session->strings[i] = to_c_string(scores.words[i]);
      session->word_scores.push_back(
          {session->strings[i].c_str(), scores.log10[i], scores.is_unknown[i] ? 1 : 0});
    }
    *words = session->word_scores.data();
    return static_cast<int>(session->word_scores.size());
  });
}

lk_state* lk_state_new(const lk_model* model, unsigned flags) {
  return guarded([&]() -> lk_state* {
    if (!is_given(model, "model") || !has_only(flags, LK_NO_START)) return Failure{};
    lightrnn::State start = lightrnn::Scorer(*model->shared).state_after({}, boundaries_of(flags).start);
    return new lk_state{model->shared, std::make_shared<const lightrnn::State>(std::move(start))};
  });
}

void lk_state_free(lk_state* state) { delete state; }

double lk_advance(lk_session* session, const lk_state* state, const char* word, lk_state** next) {
  const double score = guarded([&]() -> double {
    if (!are_of_one_model(session, state) || !is_given(word, "word")) return Failure{};
    const lightrnn::Scorer scorer = session->scorer();
    if (session->forecast_state != state->shared) {
      session->forecast = scorer.forecast(*state->shared);
      session->forecast_state = state->shared;
    }
    lightrnn::Step step = scorer.advance(session->forecast, from_c_string(word));
    if (next != nullptr)
      *next = new lk_state{state->model, std::make_shared<const lightrnn::State>(std::move(step.next))};
    return step.log10;
  });
  if (next != nullptr && std::isnan(score)) *next = nullptr;
  return score;
}
