// A C string ends at its first NUL, so a NUL within a text crosses the interface as the bytes C0 80. They
// mean nothing else in UTF-8, and Java's JNI writes a NUL in the same way.
#pragma once

#include <string>
#include <string_view>

namespace lightkern::capi {

inline constexpr std::string_view kNul{"\0", 1}, kEscapedNul = "\xC0\x80";

inline std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + old.size());
  }
  result.append(text);
  return result;
}

inline std::string from_c_string(const char* text) { return replace_all(text, kEscapedNul, kNul); }

// Only a word of the caller's own text needs this, as neither a model nor a memory holds a NUL.
inline std::string to_c_string(std::string_view text) { return replace_all(text, kNul, kEscapedNul); }

}  // namespace lightkern::capi
