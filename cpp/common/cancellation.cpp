#include "common/cancellation.hpp"

#ifndef LIGHTKERN_NO_THREADS

#include <utility>

namespace lightkern {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
thread_local Cancellation* active = nullptr;

}  // namespace

Cancellation::Cancellation(std::function<bool()> should_stop) : should_stop_(std::move(should_stop)) {}

bool Cancellation::requested() {
  if (!requested_ && std::this_thread::get_id() == owner_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ >= kPollInterval) {
      last_poll_ = now;
      requested_ = should_stop_();
    }
  }
  return requested_;
}

CancellationScope::CancellationScope(Cancellation* cancellation) : outer_(active) { active = cancellation; }

CancellationScope::~CancellationScope() { active = outer_; }

Cancellation* CancellationScope::current() { return active; }

void check_cancelled() {
  if (active != nullptr && active->requested()) throw Cancelled();
}

}  // namespace lightkern

#endif
