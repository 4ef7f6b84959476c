// How a failure crosses the C interface: as a return value, with a message kept for the thread.
#pragma once

#include <exception>
#include <limits>
#include <new>
#include <string_view>

namespace lightkern::capi {

// Becomes whatever means failure in the type that a function returns.
struct Failure {
  operator int() const { return -1; }
  operator double() const { return std::numeric_limits<double>::quiet_NaN(); }
  template <class T>
  operator T*() const {
    return nullptr;
  }
};

// Keeps `message` and its `sequel` for lk_last_error. It allocates nothing, so it can report a lack of
// memory.
Failure fail(std::string_view message, std::string_view sequel = {}) noexcept;

// Returns body(), or a failure if it throws. Without exceptions, a lack of memory aborts.
template <class Body>
auto guarded(const Body& body) noexcept -> decltype(body()) {
#if defined(__cpp_exceptions)
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return fail("there is not enough memory");
  } catch (const std::exception& error) {
    return fail(error.what());
  } catch (...) {
    return fail("a callback threw an exception");
  }
#else
  return body();
#endif
}

}  // namespace lightkern::capi
