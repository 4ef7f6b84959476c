// A libFuzzer target. The first byte chooses the tokenizer's settings, and the rest is its text.
#include "lightrnn/runtime/text/tokenizer.hpp"

#include <cstdint>
#include <cstdlib>

#include "lightrnn/runtime/text/corpus_numbering.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace {

using namespace lightkern::lightrnn;

void expect(bool condition) {
  if (!condition) std::abort();
}

void expect_sound(const Words& words, bool text_is_valid) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    expect(!words[i].empty());
    expect(!text_is_valid || is_valid_utf8(words[i]));
  }
}

// A corpus is read by chunks, which the second time come from a cache. Neither may change a word.
void expect_same_as_a_corpus(const Tokenizer& tokenizer, std::string_view line, const Words& words) {
  CorpusNumbering numbering(tokenizer);
  for (int reading = 0; reading < 2; ++reading) {
    const std::vector<std::int32_t> numbers = numbering.read(line);
    expect(numbers.size() == words.size());
    for (std::size_t i = 0; i < words.size(); ++i) expect(numbering.spellings()[numbers[i]] == words[i]);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const unsigned settings = data[0];
  const Tokenizer tokenizer{static_cast<TokenizerKind>(settings & 3U), (settings & 4U) != 0,
                            (settings & 8U) != 0, false,
                            (settings & 16U) != 0 ? TextRules::kUnicode : TextRules::kListedMarks};
  const std::string_view text(reinterpret_cast<const char*>(data + 1), size - 1);
  const bool is_valid = is_valid_utf8(text);

  Words words;
  tokenizer.split(text, words);
  expect_sound(words, is_valid);
  if (text.find('\n') == std::string_view::npos) expect_same_as_a_corpus(tokenizer, text, words);
  tokenizer.take_listed({text.substr(0, text.size() / 2), kEndSpelling, text}, words);
  expect_sound(words, false);

  const std::size_t start = tokenizer.unfinished_word_start(text);
  expect(start <= text.size() && (!is_valid || is_valid_utf8(text.substr(start))));

  std::string written;
  append_utf8(decode_utf8(text), written);
  expect(!is_valid || written == text);
  return 0;
}
