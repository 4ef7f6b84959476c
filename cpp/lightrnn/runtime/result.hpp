// What can fail through no fault of the caller, such as reading a file, returns its error as a value:
// the runtime also builds without exceptions.
#pragma once

#include <string>
#include <utility>
#include <variant>

namespace lightkern::lightrnn {

struct Error {
  std::string message;  // for a person: the cause, and the remedy if there is one
  int system_code = 0;  // errno, if the operating system refused
};

// A value, or the error that stands in its place. Test it before taking either.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : content_(std::move(value)) {}
  Result(Error error) : content_(std::move(error)) {}

  explicit operator bool() const { return content_.index() == 0; }
  T& operator*() { return *std::get_if<T>(&content_); }
  T* operator->() { return std::get_if<T>(&content_); }
  const Error& error() const { return *std::get_if<Error>(&content_); }

 private:
  std::variant<T, Error> content_;
};

}  // namespace lightkern::lightrnn
