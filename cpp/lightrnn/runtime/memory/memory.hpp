#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lightrnn/runtime/language_model.hpp"
#include "lightrnn/runtime/memory/mixing.hpp"
#include "lightrnn/runtime/words/token.hpp"

namespace lightkern::lightrnn {

// Months of someone's messages, in about a megabyte.
constexpr std::size_t kDefaultMemoryWords = 50'000, kMostMemoryWords = 10'000'000;
// A longer word is held as <unk>, so that a limit on words is one on bytes too.
constexpr std::size_t kLongestRememberedBytes = 256;

// The recent words of a document or of a person, new words included. Its text is all that it holds: the
// counts and the links are an index of that, so it saves, and forgets, exactly.
//
// Any number of threads may read it while none changes it.
class Memory {
 public:
  // An index of entries(), or of history().
  using Number = std::uint32_t;
  static constexpr Number kNone = UINT32_MAX;
  // Counts that halve at each half-life, times the scale() that they all grow by in place of decaying.
  using Counts = std::array<double, kHalfLives>;

  // One distinct word. The first is the end mark.
  struct Entry {
    WordKey key;
    Symbol row;
    double log_share;              // of the network's P(word): below 0 for a new word
    Number last_follower = kNone;  // the last place in the history that comes after this word
    Counts counts{};
  };

  // When it holds `max_words`, from 1 to kMostMemoryWords, it drops the oldest quarter to make room.
  explicit Memory(LanguageModel model, std::size_t max_words = kDefaultMemoryWords);

  // Each line is a sentence. Unless `ends_sentence`, the next call goes on with the last one.
  void learn(std::string_view text, bool ends_sentence = true);
  // The same for one line's words, from the model's tokenizer.
  void learn(const Words& words, bool ends_sentence = true);
  void add(const Token& given);
  // It becomes as if `word` had been left out of all that it holds. Returns how often it held the word.
  std::size_t forget(std::string_view word);
  void clear();

  bool has(std::string_view word) const;
  // Words and end marks.
  std::size_t size() const { return history_.size(); }
  std::size_t max_words() const { return max_words_; }
  const LanguageModel& model() const { return model_; }
  // Whether `other` has the same words, table and text rules, as the same model has after fine-tuning.
  bool suits(const LanguageModel& other) const;

  // The index, for Evidence.
  const std::vector<Number>& history() const { return history_; }  // entries, oldest first
  // The place before `place` that comes after the same word; or kNone.
  Number earlier_follower(Number place) const { return earlier_follower_[place]; }
  const std::vector<Entry>& entries() const { return entries_; }
  std::string_view spelling(Number entry) const { return spellings_[entry]; }
  // kNone if it holds no such word.
  Number find(WordKey key) const;
  const std::vector<Counts>& row_counts() const { return row_counts_; }
  const Counts& unknown_counts() const { return unknown_counts_; }  // of <unk> and all new words
  const Counts& scale() const { return scale_; }
  // The share of a row's words in a text that follows Zipf's law.
  const Vector<float>& row_priors() const { return row_priors_; }

 private:
  std::vector<WordKey> keys_named_by(std::string_view word) const;
  Number add_entry(const Entry& entry, std::string_view spelling);
  void append(Number entry);
  void rescale();
  // Starts afresh from these of its present entries.
  void relearn(const std::vector<Number>& kept);

  LanguageModel model_;
  std::size_t max_words_;
  Vector<float> row_priors_;

  std::vector<Number> history_, earlier_follower_;
  std::vector<Entry> entries_;
  Words spellings_;
  std::unordered_map<WordKey, Number> entry_of_key_;
  std::vector<Counts> row_counts_;
  Counts unknown_counts_{}, scale_{};
};

// A word's share of a text by Zipf's law, up to a factor. A model file holds no counts, but does rank its
// words. <unk> stands for many, so it is given the share of the commonest.
inline double zipf_weight(Word word) { return 1 / (2.0 + (word == kUnknownWord ? 0 : word)); }

}  // namespace lightkern::lightrnn
