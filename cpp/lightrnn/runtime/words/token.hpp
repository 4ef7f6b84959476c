// A word of some text, whether the model knows it or not.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "lightrnn/runtime/text/tokenizer.hpp"
#include "lightrnn/runtime/words/vocabulary.hpp"

namespace lightkern::lightrnn {

// Tells words apart, new ones too: a known word's index plus one, or a new word's hash with the top bit set.
// Pickled states hold such keys, so they may never change.
using WordKey = std::uint64_t;
constexpr WordKey kNoWord = 0, kNewWordBit = WordKey{1} << 63;

constexpr WordKey key_of_known(Word word) { return static_cast<WordKey>(word) + 1; }
// What the network reads for it.
constexpr Word word_of_key(WordKey key) {
  return key == kNoWord || key >= kNewWordBit ? kUnknownWord : static_cast<Word>(key - 1);
}

struct Token {
  Token(Word index, std::string_view letters = {}) : word(index), new_spelling(letters) {}

  Word word;
  // The letters of a new word, which is one that the vocabulary lacks. A literal <unk> has none.
  std::string_view new_spelling;

  // `spelling` comes from the model's tokenizer, and must outlive the token.
  static Token of(const Vocabulary& vocabulary, std::string_view spelling) {
    const Word word = vocabulary.find(spelling);
    return word == kEmpty ? Token{kUnknownWord, spelling} : Token{word};
  }

  bool is_new() const { return !new_spelling.empty(); }

  WordKey key() const {
    if (!is_new()) return key_of_known(word);
    WordKey hash = 0xcbf29ce484222325;  // FNV-1a
    for (const char byte : new_spelling) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash | kNewWordBit;
  }
};

// The last few words, by which a memory finds the phrase that they may go on with.
struct RecentWords {
  static constexpr std::size_t kLength = 5;

  std::array<WordKey, kLength> keys{};  // the newest first, and then kNoWord

  static RecentWords at_start() { return {{key_of_known(kEndMark)}}; }

  RecentWords then(WordKey key) const {
    RecentWords next{{key}};
    std::copy(keys.begin(), keys.end() - 1, next.keys.begin() + 1);
    return next;
  }
};

// A corpus as word indexes, with the letters of its new words. The caller keeps it alive.
struct SpelledText {
  static constexpr std::int32_t kLiteral = -1;

  Text text;
  const Words* new_spellings = nullptr;  // without them, each unknown word is a literal <unk>
  // For each unknown word of the text in turn, its index in those; or kLiteral.
  const std::int32_t* spelling_of_unknown = nullptr;

  // Calls visit(place, token) for each word in order.
  template <class Visit>
  void for_each_token(const Visit& visit) const {
    const std::int32_t* next = spelling_of_unknown;
    for (Index place = 0; place < text.size; ++place) {
      const Word word = text.words[place];
      const std::int32_t index = word == kUnknownWord && new_spellings != nullptr ? *next++ : kLiteral;
      visit(place, index == kLiteral ? Token{word} : Token{word, (*new_spellings)[index]});
    }
  }
};

}  // namespace lightkern::lightrnn
