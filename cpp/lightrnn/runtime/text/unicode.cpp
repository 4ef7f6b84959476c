#include "lightrnn/runtime/text/unicode.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lightkern::lightrnn::unicode {
namespace {

struct Character {
  std::uint32_t properties;
  std::int32_t to_lower;  // added to the code point
  std::uint8_t combining_class;
};

struct Decomposition {
  char32_t whole, first, second;  // second is 0 if there is only one part
};

// Code points from kRunStarts[i] up to the next start are like kCharacters[kRunCharacters[i]].
// kDecompositions is in order of the whole; kCompositions lists those that NFC undoes, in order of parts.
#include "lightrnn/runtime/text/unicode_tables.inc"

// Nearly all text lies in the basic plane, so the compiler unrolls its runs.
constexpr char32_t kBasicPlaneSize = 0x10000;

struct BasicPlane {
  static_assert(std::size(kCharacters) <= 256, "a byte must be able to number them");
  std::uint8_t characters[kBasicPlaneSize] = {};

  constexpr BasicPlane() {
    for (char32_t code = 0, run = 0; code < kBasicPlaneSize; ++code) {
      if (code == kRunStarts[run + 1]) ++run;
      characters[code] = static_cast<std::uint8_t>(kRunCharacters[run]);
    }
  }
};

constexpr BasicPlane kBasicPlane;

std::uint16_t search_runs(char32_t code) {
  const auto* next_run = std::upper_bound(std::begin(kRunStarts), std::end(kRunStarts), code);
  return kRunCharacters[next_run - kRunStarts - 1];
}

inline const Character& character(char32_t code) {
  return kCharacters[code < kBasicPlaneSize ? kBasicPlane.characters[code] : search_runs(code)];
}

bool is_final_sigma(std::u32string_view text, std::size_t at) {
  const auto counts = [](char32_t code) { return !is(code, kCaseIgnorable); };
  const auto before = std::find_if(std::make_reverse_iterator(text.begin() + at), text.rend(), counts);
  const auto after = std::find_if(text.begin() + at + 1, text.end(), counts);
  return before != text.rend() && is(*before, kCased) && (after == text.end() || !is(*after, kCased));
}

// A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant, by arithmetic
// (the Unicode Standard, section 3.12). Trailing consonant 0 means none.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLeading = 0x1100, kFirstVowel = 0x1161,
                   kNoTrailing = 0x11A7;
constexpr char32_t kLeadings = 19, kVowels = 21, kTrailings = 28,
                   kSyllables = kLeadings * kVowels * kTrailings;

void append_decomposed(char32_t code, std::u32string& text) {
  if (const char32_t syllable = code - kFirstSyllable; syllable < kSyllables) {
    text.push_back(kFirstLeading + syllable / (kVowels * kTrailings));
    text.push_back(kFirstVowel + syllable / kTrailings % kVowels);
    if (syllable % kTrailings != 0) text.push_back(kNoTrailing + syllable % kTrailings);
    return;
  }
  const auto* found = std::partition_point(std::begin(kDecompositions), std::end(kDecompositions),
                                           [&](const Decomposition& entry) { return entry.whole < code; });
  if (found == std::end(kDecompositions) || found->whole != code) {
    text.push_back(code);
    return;
  }
  append_decomposed(found->first, text);
  if (found->second != 0) append_decomposed(found->second, text);
}

// The character that these two compose, or 0.
char32_t composed(char32_t first, char32_t second) {
  if (!is(second, kMayChangeInNfc)) return 0;
  const char32_t leading = first - kFirstLeading, vowel = second - kFirstVowel;
  if (leading < kLeadings && vowel < kVowels)
    return kFirstSyllable + (leading * kVowels + vowel) * kTrailings;
  const char32_t syllable = first - kFirstSyllable, trailing = second - kNoTrailing;
  if (syllable < kSyllables && syllable % kTrailings == 0 && 0 < trailing && trailing < kTrailings) {
    return first + trailing;
  }
  const auto parts = [](std::uint16_t i) {
    return std::pair(kDecompositions[i].first, kDecompositions[i].second);
  };
  const std::pair wanted(first, second);
  const auto* found = std::partition_point(std::begin(kCompositions), std::end(kCompositions),
                                           [&](std::uint16_t i) { return parts(i) < wanted; });
  return found != std::end(kCompositions) && parts(*found) == wanted ? kDecompositions[*found].whole : 0;
}

bool passes_nfc_quick_check(std::u32string_view text) {
  int previous_class = 0;
  for (const char32_t code : text) {
    const Character& current = character(code);
    const bool is_out_of_order = current.combining_class != 0 && current.combining_class < previous_class;
    if (is_out_of_order || (current.properties & kMayChangeInNfc) != 0) return false;
    previous_class = current.combining_class;
  }
  return true;
}

}  // namespace

bool is(char32_t code, std::uint32_t properties) { return (character(code).properties & properties) != 0; }

bool has_any(std::u32string_view text, std::uint32_t properties) {
  std::uint32_t found = 0;
  for (const char32_t code : text) found |= character(code).properties;
  return (found & properties) != 0;
}

int combining_class(char32_t code) { return character(code).combining_class; }

std::u32string lower_case(std::u32string_view text) {
  std::u32string lowered;
  lowered.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char32_t code = text[at];
    lowered.push_back(code == U'Σ' && is_final_sigma(text, at) ? U'ς' : code + character(code).to_lower);
    if (code == U'İ') lowered.push_back(U'\u0307');
  }
  return lowered;
}

void to_nfd(std::u32string& text) {
  std::u32string parts;
  parts.reserve(text.size());
  for (const char32_t code : text) append_decomposed(code, parts);

  const auto is_starter = [](char32_t code) { return combining_class(code) == 0; };
  const auto by_class = [](char32_t a, char32_t b) { return combining_class(a) < combining_class(b); };
  for (auto marks = parts.begin(); marks != parts.end();) {
    marks = std::find_if_not(marks, parts.end(), is_starter);
    const auto stop = std::find_if(marks, parts.end(), is_starter);
    if (!std::is_sorted(marks, stop, by_class)) std::stable_sort(marks, stop, by_class);
    marks = stop;
  }
  text = std::move(parts);
}

void to_nfc(std::u32string& text) {
  if (!has_any(text, kMark | kMayChangeInNfc) || passes_nfc_quick_check(text)) return;
  to_nfd(text);

  // Each character joins the last starter, unless a mark of its own class or higher stands between them.
  std::size_t length = 0, starter = std::u32string::npos;
  for (const char32_t code : text) {
    const int own_class = combining_class(code);
    const bool reaches_starter = starter != std::u32string::npos &&
                                 (starter == length - 1 || combining_class(text[length - 1]) < own_class);
    if (const char32_t whole = reaches_starter ? composed(text[starter], code) : 0; whole != 0) {
      text[starter] = whole;
      continue;
    }
    if (own_class == 0) starter = length;
    text[length++] = code;
  }
  text.resize(length);
}

}  // namespace lightkern::lightrnn::unicode
