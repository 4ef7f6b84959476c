#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "lightrnn/network/model.hpp"
#include "lightrnn/runtime/memory/mixing.hpp"
#include "lightrnn/runtime/text/tokenizer.hpp"
#include "lightrnn/runtime/words/speller.hpp"
#include "lightrnn/runtime/words/vocabulary.hpp"

namespace lightkern::lightrnn {

// P(<unk>) is that of any unseen word; without a speller, one such word gets a millionth of it.
constexpr double kDefaultUnknownPenalty = 6;

// All that a model file holds. Nothing in it changes, so any number of threads may use it, and a
// copy shares the network and the words.
struct LanguageModel {
  std::shared_ptr<const Model> network;
  std::shared_ptr<const Vocabulary> vocabulary;  // as many words as the network has
  Tokenizer tokenizer;
  std::string arguments = "{}";              // JSON: the arguments of Python's LightRNN that trained it
  std::string history = "[]";                // JSON: the records of its last training
  std::shared_ptr<const Speller> speller{};  // the first release's models have none
  std::shared_ptr<const Mixing> mixing{};    // only if it was fitted for this model

  // The natural log of the share of P(<unk>) that goes to a word which the vocabulary lacks.
  double log_share_of_new_word(std::string_view spelling) const {
    return speller ? speller->log_prob(*vocabulary, spelling) : -std::log(10.0) * kDefaultUnknownPenalty;
  }
};

}  // namespace lightkern::lightrnn
