#include <doctest/doctest.h>

#include <stdexcept>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

using namespace lightkern;

TEST_CASE("every task runs once, from nested calls by several callers") {
  std::vector<int> visits(std::size_t{4} * 10 * 50);
  std::atomic<int> n_bad_workers{0};
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (std::ptrdiff_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      parallel_for(10, 3, [&](std::ptrdiff_t outer, int worker) {
        n_bad_workers += worker >= 3;
        parallel_for(50, 2, [&](std::ptrdiff_t inner, int) { ++visits[(caller * 10 + outer) * 50 + inner]; });
      });
    });
  }
  for (auto& caller : callers) caller.join();
  CHECK(visits == std::vector<int>(visits.size(), 1));
  CHECK(n_bad_workers == 0);
}

TEST_CASE("an exception in a pooled thread reaches the caller") {
  std::atomic<bool> thrown{false};
  const auto body = [&](std::ptrdiff_t, int worker) {
    if (worker != 0 && !thrown.exchange(true)) throw std::runtime_error("from a worker");
    while (!thrown) std::this_thread::yield();
  };
  CHECK_THROWS_WITH(parallel_for(2, 2, body), "from a worker");
}

TEST_CASE("cancellation stops a worker while the caller waits for it") {
  std::atomic<bool> started{false};
  Cancellation cancellation([&] { return started.load(); });
  const CancellationScope scope(&cancellation);
  const auto body = [&](std::ptrdiff_t, int worker) {
    if (worker != 0) {
      started = true;
      for (;;) check_cancelled();
    }
    while (!started) std::this_thread::yield();
  };
  CHECK_THROWS_AS(parallel_for(2, 2, body), Cancelled);
}

TEST_CASE("callers side by side each get the threads that they ask for") {
  constexpr int kCallers = 4, kThreadsEach = 12, kAll = kCallers * kThreadsEach;
  std::atomic<int> n_arrived{0}, n_that_met_all{0};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  const auto wait_for_all = [&](std::ptrdiff_t, int) {
    ++n_arrived;
    while (n_arrived < kAll && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (n_arrived == kAll && std::chrono::steady_clock::now() < deadline) ++n_that_met_all;
  };
  std::vector<std::thread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&] { parallel_for(kThreadsEach, kThreadsEach, wait_for_all); });
  }
  for (auto& caller : callers) caller.join();
  CHECK(n_that_met_all == kAll);
}
