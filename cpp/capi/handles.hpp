// What lies behind the opaque types of lightkern.h, and the checks that its functions share.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capi/c_strings.hpp"
#include "capi/errors.hpp"
#include "capi/lightkern.h"
#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/memory/memory.hpp"
#include "lightrnn/runtime/scorer.hpp"
#include "lightrnn/runtime/search/suggester.hpp"

namespace lightkern::capi {

using SharedModel = std::shared_ptr<const lightrnn::LanguageModel>;
using SharedState = std::shared_ptr<const lightrnn::State>;

inline constexpr unsigned kBothPrecisions = LK_FLOAT32 | LK_INT8;

inline lightrnn::Boundaries boundaries_of(unsigned flags) {
  return {(flags & LK_NO_START) == 0, (flags & LK_NO_END) == 0};
}

// Each of these is true if all is well, and otherwise has set the thread's error.

inline bool holds(bool condition, std::string_view message) {
  if (!condition) fail(message);
  return condition;
}

template <class T>
bool is_given(const T* argument, const char* name) {
  if (argument == nullptr) fail(name, " is NULL");
  return argument != nullptr;
}

inline bool has_only(unsigned flags, unsigned allowed) {
  return holds((flags & ~allowed) == 0,
               "flags holds one that this function does not take; see lightkern.h") &&
         holds((flags & kBothPrecisions) != kBothPrecisions,
               "flags may hold LK_FLOAT32 or LK_INT8, but not both");
}

}  // namespace lightkern::capi

struct lk_model {
  lightkern::capi::SharedModel shared;
};

struct lk_state {
  lightkern::capi::SharedModel model;
  lightkern::capi::SharedState shared;
};

struct lk_memory {
  std::shared_ptr<lightkern::lightrnn::Memory> shared;
  std::vector<std::uint8_t> file;  // what lk_memory_bytes last handed out
};

struct lk_session {
  explicit lk_session(lightkern::capi::SharedModel shared) : model(std::move(shared)), suggester(*model) {}

  lightkern::lightrnn::Scorer scorer() const {
    return lightkern::lightrnn::Scorer(*model, unknown_penalty, memory.get());
  }

  lightkern::capi::SharedModel model;
  std::optional<double> unknown_penalty;
  std::shared_ptr<const lightkern::lightrnn::Memory> memory;
  lightkern::lightrnn::Matching matching;
  lightkern::lightrnn::Suggester suggester;

  // The last state that lk_advance was given. Holding it keeps another from taking its address.
  lightkern::capi::SharedState forecast_state;
  lightkern::lightrnn::Forecast forecast;

  // What the last call handed out. The arrays point into the strings.
  std::vector<std::string> strings;
  std::vector<lk_suggestion> suggestions;
  std::vector<lk_word_score> word_scores;
};

namespace lightkern::capi {

inline bool are_of_one_model(const lk_session* session, const lk_state* state) {
  return is_given(session, "session") && is_given(state, "state") &&
         holds(session->model == state->model, "the state and the session come from different models");
}

}  // namespace lightkern::capi
