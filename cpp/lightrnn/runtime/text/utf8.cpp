#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {

char32_t next_code_point(std::string_view text, std::size_t& at) {
  const auto lead = static_cast<unsigned char>(text[at++]);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kReplacementCharacter;

  const std::size_t n_trailing = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  if (text.size() - at < n_trailing) return kReplacementCharacter;
  char32_t code = lead & (0x3FU >> n_trailing);
  for (std::size_t i = 0; i < n_trailing; ++i) {
    const auto byte = static_cast<unsigned char>(text[at + i]);
    if ((byte & 0xC0U) != 0x80) return kReplacementCharacter;
    code = code << 6U | (byte & 0x3FU);
  }
  static constexpr char32_t kSmallestOfLength[] = {0, 0x80, 0x800, 0x10000};
  if (code < kSmallestOfLength[n_trailing] || code > 0x10FFFF) return kReplacementCharacter;
  at += n_trailing;
  return code;
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string codes(text.size(), 0);
  std::size_t length = 0;
  for (std::size_t at = 0; at < text.size();) codes[length++] = next_code_point(text, at);
  codes.resize(length);
  return codes;
}

void append_utf8(std::u32string_view text, std::string& bytes) {
  static constexpr unsigned kLeadOfLength[] = {0, 0xC0, 0xE0, 0xF0};
  for (const char32_t code : text) {
    unsigned n_trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes.push_back(static_cast<char>(kLeadOfLength[n_trailing] | code >> (6 * n_trailing)));
    while (n_trailing-- > 0) bytes.push_back(static_cast<char>(0x80U | (code >> (6 * n_trailing) & 0x3FU)));
  }
}

bool is_valid_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    const char32_t code = next_code_point(text, at);
    const bool was_replaced = code == kReplacementCharacter && at == start + 1;
    if (was_replaced || (0xD800 <= code && code <= 0xDFFF)) return false;
  }
  return true;
}

}  // namespace lightkern::lightrnn
