#include "common/parallel.hpp"

#ifdef LIGHTKERN_NO_THREADS

void lightkern::detail::run_tasks(std::ptrdiff_t n_tasks, int /*n_threads*/, TaskFunction function,
                                  const void* body) {
  for (std::ptrdiff_t task = 0; task < n_tasks; ++task) function(body, task, 0);
}

#else

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "common/cancellation.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace lightkern::detail {
namespace {

// A training step hands out work every few milliseconds, and waking a sleeper costs a good part
// of that, so a thread looks for more work briefly before it sleeps.
template <class Condition>
void spin_briefly(const Condition& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (!done() && std::chrono::steady_clock::now() < deadline) {
  }
}

struct Job {
  TaskFunction function;
  const void* body;
  std::ptrdiff_t n_tasks;
  int max_helpers;
  Cancellation* cancellation = CancellationScope::current();
  int n_joined = 0;
  std::atomic<int> n_running{0};
  std::atomic<std::ptrdiff_t> next_task{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error = nullptr;

  void work(int worker) noexcept {
    const CancellationScope scope(cancellation);
    try {
      for (auto task = next_task++; task < n_tasks && !failed; task = next_task++) {
        check_cancelled();
        function(body, task, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    n_wanted_ += job.max_helpers;
    grow(n_wanted_);
    open_jobs_.push_back(&job);
    has_open_job_ = true;
    lock.unlock();
    job_opened_.notify_all();

    job.work(0);

    lock.lock();
    close(job);
    lock.unlock();
    const auto finished = [&] { return job.n_running == 0; };
    spin_briefly(finished);
    lock.lock();
    while (!helper_left_.wait_for(lock, std::chrono::milliseconds(50), finished)) {
      // Only this thread can poll, and the helpers depend on it.
      lock.unlock();
      if (job.cancellation != nullptr) job.cancellation->requested();
      lock.lock();
    }
    n_wanted_ -= job.max_helpers;
  }

 private:
  void grow(int n_helpers) {
    try {
      for (; n_helpers_ < n_helpers; ++n_helpers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // The system has no more threads to give; those we have do the same work.
    }
  }

  void close(Job& job) {
    open_jobs_.erase(std::remove(open_jobs_.begin(), open_jobs_.end(), &job), open_jobs_.end());
    has_open_job_ = !open_jobs_.empty();
  }

  [[noreturn]] void serve() {
    for (;;) {
      spin_briefly([&] { return has_open_job_.load(); });
      std::unique_lock lock(mutex_);
      job_opened_.wait(lock, [&] { return !open_jobs_.empty(); });
      Job& job = *open_jobs_.front();
      const int worker = ++job.n_joined;
      ++job.n_running;
      if (worker == job.max_helpers) close(job);
      lock.unlock();
      job.work(worker);
      lock.lock();
      --job.n_running;
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable job_opened_, helper_left_;
  std::vector<Job*> open_jobs_;
  std::atomic<bool> has_open_job_{false};
  int n_helpers_ = 0;
  int n_wanted_ = 0;  // by all running jobs, so that callers side by side each get their threads
};

// Never destroyed, as its threads outlive static destructors. A forked child has none of those
// threads and may inherit a held lock, so it starts a new pool.
Pool& shared_pool() {
  static Pool* pool = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
    return new Pool;
  }();
  return *pool;
}

}  // namespace

void run_tasks(std::ptrdiff_t n_tasks, int n_threads, TaskFunction function, const void* body) {
  Job job{function, body, n_tasks, static_cast<int>(std::min<std::ptrdiff_t>(n_threads, n_tasks)) - 1};
  if (job.max_helpers > 0) {
    shared_pool().run(job);
  } else {
    job.work(0);
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace lightkern::detail

#endif
