// TextRules::kUnicode, as in docs/reference/file-format.md. Saved models depend on every detail here.
#include <algorithm>

#include "lightrnn/runtime/text/rules.hpp"

namespace lightkern::lightrnn {
namespace unicode_rules {
namespace {

using unicode::is;

auto having(std::uint32_t properties) {
  return [properties](char32_t code) { return is(code, properties); };
}

bool is_at(std::u32string_view text, std::size_t at, std::uint32_t properties) {
  return at < text.size() && is(text[at], properties);
}

// Spelling

bool is_join_control(char32_t code) { return code == unicode::kNonJoiner || code == unicode::kJoiner; }

// Join controls are part of the spelling in Persian, in the scripts of India, and in emoji. Among
// letters that have case they only steer ligatures, and a non-joiner at a word's end does nothing.
void drop_idle_join_controls(std::u32string& text) {
  std::size_t length = 0;
  char32_t base = U' ';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char32_t code = text[at];
    if (is_join_control(code)) {
      const bool after_caseless_letter =
          is(base, unicode::kLetter) && !is(base, unicode::kCased | unicode::kDigit) && base != U'_';
      const bool matters =
          code == unicode::kJoiner
              ? after_caseless_letter || is(base, unicode::kPictograph)
              : after_caseless_letter && is_at(text, at + 1, unicode::kLetter | unicode::kMark);
      if (!matters) continue;
    }
    if (!is(code, unicode::kExtender)) base = code;
    text[length++] = code;
  }
  text.resize(length);
}

void drop_invisible(std::u32string& text) {
  if (!unicode::has_any(text, unicode::kInvisible | unicode::kExtender)) return;
  text.erase(std::remove_if(text.begin(), text.end(), having(unicode::kInvisible)), text.end());
  if (std::any_of(text.begin(), text.end(), is_join_control)) drop_idle_join_controls(text);
}

// Lowering İ leaves a combining dot on an i, which has a dot already.
void drop_second_dots(std::u32string& text) {
  constexpr char32_t kDotAbove = 0x307;
  if (text.find(kDotAbove) == std::u32string::npos) return;
  unicode::to_nfd(text);
  const int above = unicode::combining_class(kDotAbove);
  std::size_t length = 0;
  bool is_on_i = false;
  for (const char32_t code : text) {
    if (code == kDotAbove && is_on_i) continue;
    const int place = unicode::combining_class(code);
    if (place == 0 || place == above) is_on_i = code == U'i';
    text[length++] = code;
  }
  text.resize(length);
}

void normalize(std::u32string& text, bool lowercase) {
  drop_invisible(text);
  if (lowercase) {
    text = unicode::lower_case(text);
    drop_second_dots(text);
  }
  unicode::to_nfc(text);
}

void prepare_line(std::u32string& line) {
  // Thai and Khmer part their words with it.
  std::replace(line.begin(), line.end(), unicode::kZeroWidthSpace, U' ');
  drop_invisible(line);
  unicode::to_nfc(line);
}

// Words

bool starts_word(char32_t code) { return is(code, unicode::kLetter); }
bool continues_word(char32_t code) {
  return is(code, unicode::kLetter | unicode::kMark) || is_join_control(code);
}
bool joins_letters(char32_t code) { return is(code, unicode::kInsideWords); }
bool joins_digits(char32_t code) { return is(code, unicode::kInsideNumbers); }

// What a reader sees as one symbol stays one: a flag, or an emoji with its skin tone and joined parts.
std::size_t symbol_end(std::u32string_view text, std::size_t at) {
  const bool is_flag = is(text[at], unicode::kFlagHalf) && is_at(text, at + 1, unicode::kFlagHalf);
  std::size_t end = skip_while(text, at + (is_flag ? 2 : 1), having(unicode::kExtender));
  while (text[end - 1] == unicode::kJoiner && is_at(text, end, unicode::kPictograph)) {
    end = skip_while(text, end + 1, having(unicode::kExtender));
  }
  return end;
}

// Sentences

bool is_wide_letter(char32_t code) {
  return is(code, unicode::kWide) && is(code, unicode::kLetter) &&
         !is(code, unicode::kCased | unicode::kDigit);
}

// Unicode gives Greek's question mark no code point that survives normalisation: it is a semicolon.
bool is_greek_question_mark(std::u32string_view line, std::size_t at) {
  if (line[at] != U';' || at == 0) return false;
  const char32_t letter = line[at - 1];
  return (U'Ͱ' <= letter && letter <= U'Ͽ') || (U'ἀ' <= letter && letter <= U'ῼ');
}

// Whether `text` ends in an initial or a listed abbreviation. One wide letter is a whole word.
bool ends_in_abbreviation(std::u32string_view text) {
  std::size_t start = text.size();
  while (start > 0 && continues_word(text[start - 1])) --start;
  const std::u32string_view word = text.substr(start);
  if (word.size() == 1) return !is(word[0], unicode::kDigit | unicode::kWide);
  return is_listed_abbreviation(word);
}

// Passes the brackets and quotation marks that close a sentence. Languages differ on which quotation
// marks close, but one that is followed by a space does.
std::size_t skip_closing(std::u32string_view line, std::size_t at) {
  const auto before_space = [&](std::size_t end) {
    return end == line.size() || is(line[end], unicode::kSpace);
  };
  std::size_t end = skip_while(line, at, having(unicode::kClosing | unicode::kQuote));
  if (!before_space(end)) return skip_while(line, at, having(unicode::kClosing));
  // French sets its closing guillemet off with a space.
  const std::size_t next = skip_spaces(line, end);
  if (next < line.size() && (line[next] == U'»' || line[next] == U'›') && before_space(next + 1))
    end = next + 1;
  return end;
}

// Whether the ambiguous stop at line[stop], whose closing marks reach to `end`, ends its sentence.
bool ambiguous_stop_ends_sentence(std::u32string_view line, std::size_t stop, std::size_t end) {
  const std::size_t word =
      skip_while(line, end, having(unicode::kSpace | unicode::kOpening | unicode::kQuote));
  if (!is_at(line, word, unicode::kLetter) || is(line[word], unicode::kContinuesSentence)) return false;
  const bool is_unspaced_script = stop > 0 && is_wide_letter(line[stop - 1]) &&
                                  (is(line[stop], unicode::kWide) || is_wide_letter(line[word]));
  if (!is_unspaced_script && !is(line[end], unicode::kSpace)) return false;
  return line.substr(stop, end - stop) != U"." || !ends_in_abbreviation(line.substr(0, stop));
}

std::u32string mark_sentence_ends(std::u32string_view line) {
  std::u32string marked;
  for (std::size_t at = 0; at < line.size();) {
    if (!is(line[at], unicode::kStop) && !is_greek_question_mark(line, at)) {
      marked.push_back(line[at++]);
      continue;
    }
    const std::u32string_view stops = line.substr(at, skip_while(line, at + 1, having(unicode::kStop)) - at);
    const bool is_sure = std::any_of(stops.begin(), stops.end(), [](char32_t code) {
      return is(code, unicode::kStop) && !is(code, unicode::kAmbiguousStop);
    });
    const std::size_t end = skip_closing(line, at + stops.size());
    marked.append(line.substr(at, end - at));
    if (is_sure || ambiguous_stop_ends_sentence(line, at, end)) marked.append(U"</s>");
    at = end;
  }
  return marked;
}

}  // namespace
}  // namespace unicode_rules

const RuleSet kUnicodeRules = {
    unicode_rules::prepare_line, unicode_rules::mark_sentence_ends, unicode_rules::normalize,
    unicode_rules::starts_word,  unicode_rules::continues_word,     unicode_rules::joins_letters,
    unicode_rules::joins_digits, unicode_rules::symbol_end,
};

}  // namespace lightkern::lightrnn
