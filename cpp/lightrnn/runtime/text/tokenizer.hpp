// How a line of text becomes words. The same rules serve training and scoring, in every language
// that calls the runtime.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lightkern::lightrnn {

inline constexpr std::string_view kStartSpelling = "<s>";
inline constexpr std::string_view kEndSpelling = "</s>";
inline constexpr std::string_view kUnknownSpelling = "<unk>";

enum class TokenizerKind : std::uint8_t { kWhitespace, kPunctuation, kWords, kCharacters };

// The names that users and model files give the kinds: "whitespace", "punctuation", "words", "char".
std::string_view tokenizer_kind_name(TokenizerKind kind);
std::optional<TokenizerKind> tokenizer_kind_named(std::string_view name);

// A model keeps the rules that it was trained with, so neither set may ever change. A model file
// holds the number.
enum class TextRules : std::uint8_t {
  kListedMarks = 1,  // Python's str.lower, str.split and \w, with short lists of marks
  kUnicode = 2,      // from Unicode's properties
};

// A list of words in one buffer. Reuse it to save allocations.
class Words {
 public:
  std::size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }

  // Valid until the list next changes.
  std::string_view operator[](std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + start, ends_[index] - start};
  }

  void push_back(std::string_view word);
  void push_back(std::u32string_view word);
  void clear();

 private:
  std::string bytes_;
  std::vector<std::size_t> ends_;
};

// Text is UTF-8, and any bytes are safe: a malformed sequence reads as U+FFFD. A lone surrogate in
// three bytes passes through, so it matches no word of a vocabulary.
struct Tokenizer {
  TokenizerKind kind = TokenizerKind::kWhitespace;
  bool lowercase = false;
  bool split_sentences = false;
  bool keep_blank_lines = false;  // whether a corpus's blank lines get an end mark
  TextRules rules = TextRules::kUnicode;

  // The one spelling of `text` that a vocabulary uses.
  std::string normalize(std::string_view text) const;

  // Replaces `words` by those of `line`, with no start mark, and an end mark only between two sentences.
  void split(std::string_view line, Words& words) const;

  // Whether the words of `line` are just those of its chunks, the parts between its spaces, each split alone.
  bool splits_chunks_apart(std::string_view line) const;

  // As split, for a sentence given as tokens, which are normalised but never split.
  void take_listed(const std::vector<std::string_view>& tokens, Words& words) const;

  // Where the word that is still being typed starts in `line`: line.size() if none is.
  std::size_t unfinished_word_start(std::string_view line) const;

  // What stands between two words when they are written as a line.
  std::string_view separator() const { return kind == TokenizerKind::kCharacters ? "" : " "; }
};

}  // namespace lightkern::lightrnn
