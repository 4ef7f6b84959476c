#pragma once

#ifdef LIGHTKERN_NO_THREADS

// Such a build may lack exceptions too, and nothing in it is cancelled.
namespace lightkern {

struct CancellationScope {
  explicit CancellationScope(void* /*cancellation*/) {}
};

inline void check_cancelled() {}

}  // namespace lightkern

#else

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>

namespace lightkern {

struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the call was cancelled"; }
};

// Lets the owner of a long call stop it. `should_stop` runs only on the thread that made this
// object, and at most every 50 ms; other threads see its verdict.
class Cancellation {
 public:
  explicit Cancellation(std::function<bool()> should_stop);
  bool requested();

 private:
  std::function<bool()> should_stop_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::atomic<bool> requested_{false};
};

// Makes a Cancellation govern this thread. parallel_for hands it on to its workers.
class CancellationScope {
 public:
  explicit CancellationScope(Cancellation* cancellation);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

  static Cancellation* current();

 private:
  Cancellation* outer_;
};

// Throws Cancelled if the current call should stop. Long loops call it at least every 100 ms.
void check_cancelled();

}  // namespace lightkern

#endif
