#include "lightrnn/runtime/search/suggester.hpp"

#include <algorithm>

namespace lightkern::lightrnn {
namespace {

// Deleting up to this many words costs nothing; beyond them, the sentence is read again.
constexpr std::size_t kRecentStates = 16;

// The last sentence of `words`, less the words of its `unfinished` end.
std::vector<Token> finished_words(const LanguageModel& model, const Words& words,
                                  std::string_view unfinished) {
  Words dropped;
  model.tokenizer.split(unfinished, dropped);
  const std::size_t last = words.size() - std::min(dropped.size(), words.size());
  std::size_t first = last;
  while (first > 0 && words[first - 1] != kEndSpelling) --first;
  std::vector<Token> context;
  for (; first < last; ++first) context.push_back(Token::of(*model.vocabulary, words[first]));
  return context;
}

// Whether a capital letter, typed next, would start a new sentence.
bool has_ended_sentence(const Tokenizer& tokenizer, std::string_view line) {
  if (!tokenizer.split_sentences) return false;
  Words words;
  tokenizer.split(std::string(line) + "A", words);
  return words.size() >= 2 && words[words.size() - 2] == kEndSpelling;
}

}  // namespace

Suggester::Suggester(const LanguageModel& model) : model_(model), predictor_(*model.network) {}

std::vector<Suggestion> Suggester::suggest(std::string_view typed, Index k, Matching matching,
                                           const Memory* memory) {
  const std::string_view line = typed.substr(typed.find_last_of("\r\n") + 1);
  const std::string_view unfinished = line.substr(model_.tokenizer.unfinished_word_start(line));
  // The line is split whole, as the letter after a full stop decides whether a sentence has ended.
  Words words;
  if (!unfinished.empty() || !has_ended_sentence(model_.tokenizer, line)) model_.tokenizer.split(line, words);
  WordSearch& search = search_after(finished_words(model_, words, unfinished));
  return best_suggestions(model_, search, {k, unfinished, /*skip_marks=*/true, matching}, memory);
}

WordSearch& Suggester::search_after(const std::vector<Token>& context) {
  const auto is_same = [](WordKey key, const Token& token) { return key == token.key(); };
  const auto first_change =
      std::mismatch(context_.begin(), context_.end(), context.begin(), context.end(), is_same).first;
  if (search_ && first_change == context_.end() && context.size() == context_.size()) return *search_;
  search_.reset();
  const auto n_deleted = static_cast<std::size_t>(context_.end() - first_change);
  if (n_deleted < recent_states_.size()) {
    recent_states_.resize(recent_states_.size() - n_deleted);
    context_.erase(first_change, context_.end());
  } else {
    recent_states_ = {predictor_.start()};
    context_.clear();
  }
  while (context_.size() < context.size()) {
    const Token& token = context[context_.size()];
    recent_states_.push_back(predictor_.read(recent_states_.back(), token));
    context_.push_back(token.key());
    if (recent_states_.size() > kRecentStates) recent_states_.erase(recent_states_.begin());
  }
  return search_.emplace(predictor_, recent_states_.back());
}

}  // namespace lightkern::lightrnn
