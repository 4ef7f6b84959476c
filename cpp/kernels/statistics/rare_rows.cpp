#include "kernels/statistics/rare_rows.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "common/cancellation.hpp"
#include "common/parallel.hpp"
#include "common/product.hpp"
#include "kernels/statistics/random_indexes.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern {
namespace {

// Their partners stand side by side, to make one product of useful width.
constexpr Index kRareBatch = 16;

// Fills `partners` with distinct random rows, by the first steps of Fisher and Yates' shuffle.
// `rows` counts up from 0, before and after.
void draw_partners(RandomIndexes random, std::vector<Index>& rows, std::vector<Index>& partners) {
  const auto n_rows = static_cast<Index>(rows.size()), n_partners = static_cast<Index>(partners.size());
  for (Index i = 0; i < n_partners; ++i) {
    const Index j = i + random.below(n_rows - i);
    partners[i] = std::exchange(rows[j], rows[i]);
  }
  // A place was written to only once its own row had been drawn, or lay among the first.
  for (Index i = 0; i < n_partners; ++i) {
    rows[partners[i]] = partners[i];
    rows[i] = i;
  }
}

}  // namespace

Vector<double> permuted_rare_statistics(ConstMatrixView<double> a, ConstMatrixView<double> b,
                                        PermutationRange range, int n_threads) {
  require(range.first >= 0 && range.count >= 0, "the range of permutations must not be negative");
  require(a.size() > 0 && b.size() > 0 && a.rows() <= b.rows(), "a needs values, and no more rows than b");
  const Index n_batches = ceil_div(range.count, kRareBatch), width = b.cols();
  const Index n_tasks = std::min<Index>(n_batches, n_threads);
  Vector<double> statistics(range.count);
  parallel_for(n_tasks, n_threads, [&](Index task, int /*worker*/) {
    std::vector<Index> rows(static_cast<std::size_t>(b.rows())), partners(static_cast<std::size_t>(a.rows()));
    std::iota(rows.begin(), rows.end(), Index{0});
    Matrix<double> gathered(a.rows(), kRareBatch * width), products(a.cols(), kRareBatch * width);
    PackedMatrix<double> packed;
    for (Index first = task * kRareBatch; first < range.count; first += n_tasks * kRareBatch) {
      check_cancelled();
      for (Index p = 0; p < kRareBatch; ++p) {
        const auto number = static_cast<std::uint64_t>(range.first + first + p);
        std::iota(partners.begin(), partners.end(), Index{0});
        if (number > 0) draw_partners(RandomIndexes(range.seed, number), rows, partners);
        for (Index i = 0; i < a.rows(); ++i) gathered.row(i).segment(p * width, width) = b.row(partners[i]);
      }
      products.setZero();
      add_cross_product<double>(a, gathered, packed, products);
      for (Index p = 0; p < std::min(kRareBatch, range.count - first); ++p) {
        statistics[first + p] = products.middleCols(p * width, width).squaredNorm();
      }
    }
  });
  return statistics;
}

}  // namespace lightkern
