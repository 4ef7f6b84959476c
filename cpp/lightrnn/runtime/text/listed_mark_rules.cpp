// TextRules::kListedMarks. Saved models depend on every detail here, odd ones included;
// tests/python/helpers/reference_tokenizer.py states the same rules as regular expressions.
#include <algorithm>

#include "lightrnn/runtime/text/rules.hpp"

namespace lightkern::lightrnn {
namespace listed_marks {
namespace {

using unicode::is;

auto one_of(std::u32string_view listed) {
  return [listed](char32_t code) { return listed.find(code) != std::u32string_view::npos; };
}

// Whether `text` ends in a lone letter or a listed abbreviation.
bool ends_in_abbreviation(std::u32string_view text) {
  // Four characters are looked at, and as `$` does, the search passes over one line feed.
  std::size_t longest = 4;
  if (!text.empty() && text.back() == U'\n') {
    text.remove_suffix(1);
    --longest;
  }
  std::size_t start = text.size();
  while (start > 0 && is(text[start - 1], unicode::kAlphanumeric)) --start;
  const std::u32string_view word = text.substr(start);
  if (word.size() == 1) return !is(word[0], unicode::kDigit);
  return word.size() <= longest && is_listed_abbreviation(word);
}

// Whether spaces follow, and then a word that does not start with a small letter.
bool sentence_starts_after(std::u32string_view line, std::size_t at) {
  const std::size_t opening = skip_spaces(line, at);
  const std::size_t word = skip_spaces(line, skip_while(line, opening, one_of(U"\"'“‘«([—–-")));
  return opening > at && word < line.size() && is(line[word], unicode::kAlphanumeric) &&
         !is(line[word], unicode::kLowercase);
}

std::u32string mark_sentence_ends(std::u32string_view line) {
  const auto is_ambiguous_stop = one_of(U".!?…"), is_sure_stop = one_of(U"。！？।");
  std::u32string marked;
  for (std::size_t at = 0; at < line.size();) {
    std::size_t end = at + 1;
    bool ends_sentence = false;
    if (is_sure_stop(line[at])) {
      end = skip_while(line, skip_while(line, at, is_sure_stop), one_of(U"”’」』）"));
      ends_sentence = true;
    } else if (is_ambiguous_stop(line[at])) {
      end = skip_while(line, skip_while(line, at, is_ambiguous_stop), one_of(U"\"'”’»)]"));
      const bool shortens = line.substr(at, end - at) == U"." && ends_in_abbreviation(line.substr(0, at));
      ends_sentence = !shortens && sentence_starts_after(line, end);
    }
    marked.append(line.substr(at, end - at));
    if (ends_sentence) marked.append(U"</s>");
    at = end;
  }
  return marked;
}

void prepare_line(std::u32string& /*line*/) {}

void normalize(std::u32string& text, bool lowercase) {
  constexpr char32_t kByteOrderMark = 0xFEFF;
  text.erase(std::remove(text.begin(), text.end(), kByteOrderMark), text.end());
  if (lowercase) text = unicode::lower_case(text);
  unicode::to_nfc(text);
}

bool is_word_character(char32_t code) {
  return is(code, unicode::kAlphanumeric) || (code <= 0xFFFF && is(code, unicode::kMark)) ||
         code == unicode::kNonJoiner || code == unicode::kJoiner;
}

bool joins_letters(char32_t code) { return code == U'\'' || code == U'’' || code == U'-'; }
bool joins_digits(char32_t code) { return code == U'.' || code == U',' || code == U':'; }
std::size_t symbol_end(std::u32string_view /*text*/, std::size_t at) { return at + 1; }

}  // namespace
}  // namespace listed_marks

const RuleSet kListedMarkRules = {
    listed_marks::prepare_line,      listed_marks::mark_sentence_ends, listed_marks::normalize,
    listed_marks::is_word_character, listed_marks::is_word_character,  listed_marks::joins_letters,
    listed_marks::joins_digits,      listed_marks::symbol_end,
};

}  // namespace lightkern::lightrnn
