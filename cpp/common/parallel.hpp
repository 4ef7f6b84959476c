#pragma once

#include <cstddef>

namespace lightkern {

namespace detail {
using TaskFunction = void (*)(const void* body, std::ptrdiff_t task, int worker);
void run_tasks(std::ptrdiff_t n_tasks, int n_threads, TaskFunction function, const void* body);
}  // namespace detail

// Runs body(task, worker) for each task in [0, n_tasks), on the caller and up to n_threads - 1
// pooled threads. Tasks start in order. `worker` is below min(n_threads, n_tasks), and no two
// running tasks share one, so it can index scratch space. The first exception reaches the caller.
// Calls may nest, and may come from several threads at once. A build with LIGHTKERN_NO_THREADS runs
// every task on the caller.
template <class Body>
void parallel_for(std::ptrdiff_t n_tasks, int n_threads, const Body& body) {
  detail::run_tasks(
      n_tasks, n_threads,
      [](const void* erased, std::ptrdiff_t task, int worker) {
        (*static_cast<const Body*>(erased))(task, worker);
      },
      &body);
}

}  // namespace lightkern
