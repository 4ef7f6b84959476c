#include "kernels/conditional/levels.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"

namespace lightkern {
namespace {

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;
constexpr unsigned kHalfBits = 32, kDigitBits = 8, kDigitMask = (1U << kDigitBits) - 1;
constexpr Index kFewestForRadix = 100;

struct KeyedRow {
  std::uint64_t key;
  Index row;
};

// Keys rise as their numbers do. Both zeros get one key.
std::uint64_t sort_key(double number) {
  const double with_one_zero = number == 0 ? 0.0 : number;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &with_one_zero, sizeof bits);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

double number_of(std::uint64_t key) {
  const std::uint64_t bits = (key & kSignBit) != 0 ? key & ~kSignBit : ~key;
  double number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

// Sorts by the 32 bits from `lowest_bit` up. A comparison sort would mispredict every other branch.
void radix_sort(KeyedRow* rows, KeyedRow* spare, Index count, unsigned lowest_bit) {
  // An even number of passes leaves the result in `rows`.
  for (unsigned shift = lowest_bit; shift < lowest_bit + kHalfBits; shift += kDigitBits) {
    check_cancelled();
    const auto digit = [&](Index index) { return (rows[index].key >> shift) & kDigitMask; };
    std::array<Index, kDigitMask + 2> places{};
    for (Index index = 0; index < count; ++index) ++places[digit(index) + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (Index index = 0; index < count; ++index) spare[places[digit(index)]++] = rows[index];
    std::swap(rows, spare);
  }
}

// The upper half of a key tells nearly all measured values apart, so the lower half is seldom sorted.
void sort_by_key(std::vector<KeyedRow>& rows) {
  const auto is_before = [](const KeyedRow& one, const KeyedRow& other) { return one.key < other.key; };
  std::vector<KeyedRow> spare(rows.size());
  KeyedRow* const last = rows.data() + rows.size();
  radix_sort(rows.data(), spare.data(), last - rows.data(), kHalfBits);
  for (KeyedRow *begin = rows.data(), *end = begin; begin != last; begin = end) {
    while (end != last && end->key >> kHalfBits == begin->key >> kHalfBits) ++end;
    if (std::is_sorted(begin, end, is_before)) continue;
    if (end - begin < kFewestForRadix) {
      std::sort(begin, end, is_before);
    } else {
      radix_sort(begin, spare.data(), end - begin, 0);
    }
  }
}

Levels levels_of_sorted(const std::vector<KeyedRow>& rows) {
  const auto n_rows = static_cast<Index>(rows.size());
  Levels levels{Vector<double>(n_rows), Vector<Index>(n_rows), Vector<Index>::Zero(n_rows)};
  Index n_levels = 0;
  for (Index rank = 0; rank < n_rows; ++rank) {
    if (rank == 0 || rows[rank].key != rows[rank - 1].key)
      levels.values[n_levels++] = number_of(rows[rank].key);
    levels.codes[rows[rank].row] = n_levels - 1;
    ++levels.counts[n_levels - 1];
  }
  levels.values.conservativeResize(n_levels);
  levels.counts.conservativeResize(n_levels);
  return levels;
}

}  // namespace

std::vector<Levels> find_levels(ConstMatrixView<double> table, int n_threads) {
  std::vector<Levels> levels(table.cols());
  parallel_for(table.cols(), n_threads, [&](Index column, int /*worker*/) {
    std::vector<KeyedRow> rows(table.rows());
    for (Index row = 0; row < table.rows(); ++row) rows[row] = {sort_key(table(row, column)), row};
    sort_by_key(rows);
    levels[column] = levels_of_sorted(rows);
  });
  return levels;
}

}  // namespace lightkern
