// What the tokenizers need of Unicode, at version 14.0 on every platform.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lightkern::lightrnn::unicode {

// tools/unicode_tables.py defines each of these exactly.
enum Property : std::uint32_t {
  kSpace = 1U << 0,               // Python's \s
  kAlphanumeric = 1U << 1,        // Python's \w
  kDigit = 1U << 2,               // Python's \d
  kMark = 1U << 3,                // a combining mark
  kLowercase = 1U << 4,           // Python's str.islower
  kCased = 1U << 5,               // has letter case
  kCaseIgnorable = 1U << 6,       // passed over in finding a word's last letter
  kMayChangeInNfc = 1U << 7,      // fails NFC's quick check
  kInvisible = 1U << 8,           // a soft hyphen, a direction mark, a variation selector, ...
  kLetter = 1U << 9,              // may start a word
  kExtender = 1U << 10,           // belongs to the character before it
  kInsideWords = 1U << 11,        // an apostrophe or a hyphen
  kInsideNumbers = 1U << 12,      // may stand between digits
  kPictograph = 1U << 13,         // an emoji
  kFlagHalf = 1U << 14,           // two of these make a flag
  kStop = 1U << 15,               // may end a sentence
  kAmbiguousStop = 1U << 16,      // a stop that is also used within sentences, as . ! ? are
  kOpening = 1U << 17,            // may come before a sentence's first word
  kClosing = 1U << 18,            // a closing bracket or quotation mark
  kQuote = 1U << 19,              // any quotation mark
  kContinuesSentence = 1U << 20,  // a small letter of a script whose sentences start with capitals
  kWide = 1U << 21,               // of Chinese, Japanese or Korean
};

inline constexpr char32_t kZeroWidthSpace = 0x200B;
inline constexpr char32_t kNonJoiner = 0x200C;
inline constexpr char32_t kJoiner = 0x200D;

// Whether `code` has any of `properties`.
bool is(char32_t code, std::uint32_t properties);

// Whether any character of `text` has any of `properties`.
bool has_any(std::u32string_view text, std::uint32_t properties);

// The canonical combining class: 0 for all but the marks that normalisation puts in order.
int combining_class(char32_t code);

// Unicode's full mapping, as Python's str.lower: Σ is ς at a word's end, and İ is i with a combining dot.
std::u32string lower_case(std::u32string_view text);

void to_nfd(std::u32string& text);
void to_nfc(std::u32string& text);

}  // namespace lightkern::lightrnn::unicode
