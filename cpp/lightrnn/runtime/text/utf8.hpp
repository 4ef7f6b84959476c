#pragma once

#include <string>
#include <string_view>

namespace lightkern::lightrnn {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// The code point that starts at text[at], which moves past it. A byte that starts no well-formed
// sequence reads as U+FFFD. Surrogates are let through, as Python's strings may hold them.
char32_t next_code_point(std::string_view text, std::size_t& at);

std::u32string decode_utf8(std::string_view text);
void append_utf8(std::u32string_view text, std::string& bytes);

// Strictly so: with no surrogate.
bool is_valid_utf8(std::string_view text);

}  // namespace lightkern::lightrnn
