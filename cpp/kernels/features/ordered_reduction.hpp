#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "common/matrix.hpp"
#include "common/parallel.hpp"

namespace lightkern {

// Rows [begin, end) of a matrix.
struct RowRange {
  Index begin;
  Index end;

  Index size() const { return end - begin; }
};

// Sums over chunks of rows in a fixed order, so that rounding does not depend on the thread count.
// `compute(rows, part, worker)` overwrites a Part on any thread; `add(part)` is then called on this
// thread, chunk by chunk. `part_bytes` decides how many parts may wait to be added.
template <class Part, class Compute, class Add>
void reduce_in_order(Index n_rows, Index chunk_rows, Index part_bytes, int n_threads, const Compute& compute,
                     const Add& add) {
  constexpr Index kWaitingBytesPerThread = 4U << 20U;
  const Index parts_per_thread =
      std::clamp<Index>(kWaitingBytesPerThread / std::max<Index>(part_bytes, 1), 1, 32);
  const Index n_chunks = ceil_div(n_rows, chunk_rows);
  const Index wave = std::min(n_chunks, n_threads == 1 ? 1 : parts_per_thread * n_threads);
  std::vector<Part> parts(static_cast<std::size_t>(wave));
  for (Index first = 0; first < n_chunks; first += wave) {
    const Index count = std::min(wave, n_chunks - first);
    parallel_for(count, n_threads, [&](Index task, int worker) {
      const Index begin = (first + task) * chunk_rows;
      compute(RowRange{begin, std::min(n_rows, begin + chunk_rows)}, parts[task], worker);
    });
    for (Index task = 0; task < count; ++task) add(parts[task]);
  }
}

}  // namespace lightkern
