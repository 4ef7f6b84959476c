#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace lightkern::lightrnn {

// The SHA-256 (FIPS 180-4) of the parts, end to end, as 64 hexadecimal digits.
std::string sha256(std::initializer_list<std::string_view> parts);

}  // namespace lightkern::lightrnn
