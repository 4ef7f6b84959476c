// JSON from a file that nobody vouches for. Only .cpp files include this: the library is slow to compile.
#pragma once

#define JSON_NO_IO  // streams would double the size of the WebAssembly
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace lightkern::lightrnn {

using Json = nlohmann::ordered_json;

// Nothing if `text` is not JSON, or is far deeper, wider or denser than any that lightkern writes.
std::optional<Json> parse_json(std::string_view text);
std::string json_text(const Json& value);

// These take a missing value as nullptr, and give nothing for it or for one of another type.
const Json* member(const Json* object, std::string_view key);
const std::string* as_string(const Json* value);
std::optional<std::uint64_t> as_count(const Json* value);

// Text from a file as a message shows it: in quotes, cut short, and with only printable ASCII.
std::string shown(std::string_view text);

}  // namespace lightkern::lightrnn
