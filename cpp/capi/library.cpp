#include <algorithm>

#include "capi/errors.hpp"
#include "capi/lightkern.h"

namespace lightkern::capi {
namespace {

thread_local char last_error[2048];

bool is_trailing_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

// Writes as many whole characters of `text` as fit from last_error[at] on, and returns where they end.
std::size_t write_error(std::string_view text, std::size_t at) {
  std::size_t length = std::min(text.size(), sizeof(last_error) - 1 - at);
  while (0 < length && length < text.size() && is_trailing_byte(text[length])) --length;
  *std::copy_n(text.begin(), length, last_error + at) = '\0';
  return at + length;
}

}  // namespace

Failure fail(std::string_view message, std::string_view sequel) noexcept {
  write_error(sequel, write_error(message, 0));
  return {};
}

}  // namespace lightkern::capi

const char* lk_version() { return LIGHTKERN_VERSION; }
int lk_interface_version() { return LK_INTERFACE_VERSION; }
const char* lk_last_error() { return lightkern::capi::last_error; }
