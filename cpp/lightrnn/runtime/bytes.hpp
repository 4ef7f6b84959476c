#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#if defined(__BYTE_ORDER__)
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a model's little-endian numbers are used in place");
#endif

namespace lightkern::lightrnn {

// Read-only bytes, and a share in whatever holds them: a mapped file or a buffer. With no owner, the
// caller keeps them alive for as long as anything that was made from them.
struct Bytes {
  const std::uint8_t* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<const void> owner;

  template <class T>
  static Bytes owning(std::vector<T> values) {
    const auto held = std::make_shared<const std::vector<T>>(std::move(values));
    return {reinterpret_cast<const std::uint8_t*>(held->data()), held->size() * sizeof(T), held};
  }

  template <class T>
  static Bytes borrowing(const T* values, std::size_t count) {
    return {reinterpret_cast<const std::uint8_t*>(values), count * sizeof(T), nullptr};
  }

  Bytes slice(std::size_t first, std::size_t count) const { return {data + first, count, owner}; }
  Bytes copy() const { return owning(std::vector<std::uint8_t>(data, data + size)); }
  std::string_view text() const { return {reinterpret_cast<const char*>(data), size}; }

  // The bytes must be aligned for T.
  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }
};

}  // namespace lightkern::lightrnn
