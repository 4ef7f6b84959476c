#include "lightrnn/runtime/file/json.hpp"

#include <vector>

namespace lightkern::lightrnn {
namespace {

// The library copies and prints a tree by recursion, searches an object's keys one by one, and takes up to
// a hundred bytes for a value. These limits keep its stack small, and its time and memory in proportion.
constexpr std::size_t kMostJsonDepth = 12, kMostJsonKeys = 1024;
constexpr std::size_t kLeastBytesPerValue = 8, kValuesAlwaysAllowed = 1 << 16;

bool is_within_json_limits(std::string_view text) {
  std::vector<std::size_t> n_keys{0};  // in each array or object that is open
  std::size_t n_values = 0;
  bool in_string = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char character = text[index];
    if (character == '\0') return false;  // the library would take it for the end
    if (character == '"') {
      in_string = !in_string;
    } else if (in_string) {
      index += character == '\\' ? 1 : 0;
    } else if (character == '[' || character == '{') {
      ++n_values;
      n_keys.push_back(0);
    } else if (character == ']' || character == '}') {
      n_keys.pop_back();
    } else if (character == ',') {
      ++n_values;
    } else if (character == ':') {
      ++n_keys.back();
    }
    if (n_keys.empty() || n_keys.size() > kMostJsonDepth || n_keys.back() > kMostJsonKeys) return false;
  }
  return n_values <= kValuesAlwaysAllowed + text.size() / kLeastBytesPerValue;
}

}  // namespace

std::optional<Json> parse_json(std::string_view text) {
  if (!is_within_json_limits(text)) return std::nullopt;
  Json value = Json::parse(text.data(), text.data() + text.size(), nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(value));
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

const Json* member(const Json* object, std::string_view key) {
  if (object == nullptr) return nullptr;
  const auto found = object->find(key);
  return found == object->end() ? nullptr : &*found;
}

const std::string* as_string(const Json* value) {
  return value == nullptr ? nullptr : value->get_ptr<const std::string*>();
}

std::optional<std::uint64_t> as_count(const Json* value) {
  if (value == nullptr || !value->is_number_unsigned()) return std::nullopt;
  return *value->get_ptr<const Json::number_unsigned_t*>();
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string visible = "'";
  for (const char character : text.substr(0, kLongest)) {
    visible.push_back(' ' <= character && character <= '~' ? character : '?');
  }
  return visible + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace lightkern::lightrnn
