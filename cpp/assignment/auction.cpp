#include "assignment/auction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "common/cancellation.hpp"

namespace lightkern {
namespace {

constexpr double kRounding = 8 * std::numeric_limits<double>::epsilon();

}  // namespace

Auction::Auction(const TableLosses& losses, Indexes order, int n_threads)
    : losses_(losses),
      order_(std::move(order)),
      n_threads_(n_threads),
      prices_(losses.n_rows(), losses.n_columns()),
      cell_of_word_(losses.n_words(), kNobody),
      holder_of_cell_(losses.n_cells(), kNobody),
      regret_(Values::Constant(losses.n_words(), kInfinity)) {}

template <typename Visit>
void Auction::serve_batch(Visit visit) {
  const Index size = std::min(TableLosses::kBatchSize, static_cast<Index>(waiting_.size()));
  batch_.words.assign(waiting_.begin(), waiting_.begin() + size);
  waiting_.erase(waiting_.begin(), waiting_.begin() + size);
  losses_.prepare(batch_, n_threads_);
  for (Index slot = 0; slot < size; ++slot) {
    check_cancelled();
    losses_.read(batch_, slot, word_losses_);
    visit(batch_.words[slot], word_losses_);
  }
}

void Auction::run_round(double epsilon, Index leftover) {
  // Only differences of prices matter, and small prices are the more precise.
  prices_.assign(prices() - prices().minCoeff());
  for (const Index word : order_) {
    if (regret_[word] > epsilon) {
      if (cell_of_word_[word] != kNobody) {
        holder_of_cell_[std::exchange(cell_of_word_[word], kNobody)] = kNobody;
      }
      waiting_.push_back(word);
    }
  }
  seat_all_blanks(epsilon);

  const WordLosses blank{Values::Zero(losses_.n_rows()), Values::Zero(losses_.n_columns())};
  // Blanks outbid one another in small steps; after this many bids it is cheaper to move them all.
  const Index patience = 8 * std::min(losses_.n_rows(), losses_.n_columns());
  Index blank_bids = 0;
  while (static_cast<Index>(waiting_.size()) + waiting_blanks_ > leftover) {
    serve_batch([&](Index word, const WordLosses& losses) { bid(word, losses, epsilon); });
    for (Index count = waiting_blanks_; count > 0; --count, ++blank_bids) {
      check_cancelled();
      --waiting_blanks_;
      bid(kBlank, blank, epsilon);
    }
    if (blank_bids > patience && waiting_blanks_ > 0) {
      seat_all_blanks(epsilon);
      blank_bids = 0;
    }
  }
  seat_leftovers();
}

void Auction::bid(Index bidder, const WordLosses& losses, double epsilon) {
  const Quote quote = prices_.quote(losses, epsilon, scratch_);
  const double margin = quote.others < kInfinity ? quote.others - quote.value : 0;
  // A rise that rounding would swallow could be bid for ever.
  const double least = kRounding * (std::abs(quote.value) + prices()[quote.cell]);
  prices_.raise(quote.cell, std::max({margin, epsilon, least}));
  seat(bidder, quote.cell);
}

void Auction::seat(Index bidder, Index cell) {
  const Index evicted = std::exchange(holder_of_cell_[cell], bidder);
  if (evicted == kBlank) {
    ++waiting_blanks_;
  } else if (evicted != kNobody) {
    cell_of_word_[evicted] = kNobody;
    waiting_.push_back(evicted);
  }
  if (bidder != kBlank) {
    cell_of_word_[bidder] = cell;
  }
}

// The lowest price that is left once the blanks have taken the cheapest cells.
double Auction::blank_price_level() const {
  Values sorted = prices();
  double* level = sorted.data() + (losses_.n_cells() - losses_.n_words());
  std::nth_element(sorted.data(), level, sorted.data() + sorted.size());
  return *level;
}

// All blanks bid as one, for the cheapest cells (Bertsekas and Castanon 1989).
void Auction::seat_all_blanks(double epsilon) {
  Index unseated = losses_.n_cells() - losses_.n_words();
  if (unseated == 0) {
    return;
  }
  std::replace(holder_of_cell_.begin(), holder_of_cell_.end(), kBlank, kNobody);
  const double level = blank_price_level();
  Values raised = prices();
  const auto take_where = [&](auto wanted) {
    for (Index cell = 0; cell < raised.size() && unseated > 0; ++cell) {
      if (holder_of_cell_[cell] != kBlank && wanted(cell)) {
        seat(kBlank, cell);
        raised[cell] = level + std::max(epsilon, kRounding * level);
        --unseated;
      }
    }
  };
  take_where([&](Index cell) { return raised[cell] < level; });
  take_where([&](Index cell) { return raised[cell] == level && holder_of_cell_[cell] == kNobody; });
  take_where([&](Index cell) { return raised[cell] == level; });
  prices_.assign(raised);
  waiting_blanks_ = 0;
}

void Auction::seat_leftovers() {
  struct Place {
    Index row;
    Index column;
  };
  const Index n_columns = losses_.n_columns();
  std::vector<Place> free;
  for (Index cell = 0; cell < losses_.n_cells(); ++cell) {
    if (holder_of_cell_[cell] == kNobody) {
      free.push_back({cell / n_columns, cell % n_columns});
    }
  }
  while (!waiting_.empty()) {
    serve_batch([&](Index word, const WordLosses& losses) {
      const auto loss = [&](Place at) { return losses.rows[at.row] + losses.columns[at.column]; };
      const auto best =
          std::min_element(free.begin(), free.end(), [&](Place a, Place b) { return loss(a) < loss(b); });
      seat(word, (best->row * n_columns) + best->column);
      *best = free.back();
      free.pop_back();
    });
  }
}

// For any prices p, no assignment costs less than the sum over words of min(loss + p), less the
// n_words highest prices. The gap to that bound is summed from small terms, so nothing cancels.
Auction::Survey Auction::survey(double slack) {
  Values cost(losses_.n_words());
  Values size(losses_.n_words());
  Values price(losses_.n_words());
  std::vector<PriceTable::Scratch> scratch(n_threads_);
  losses_.for_each_word(n_threads_, [&](Index word, const WordLosses& losses, int worker) {
    const Index cell = cell_of_word_[word];
    const double row_loss = losses.rows[cell / losses_.n_columns()];
    const double column_loss = losses.columns[cell % losses_.n_columns()];
    const Quote quote = prices_.quote(losses, slack, scratch[worker]);
    cost[word] = row_loss + column_loss;
    size[word] = std::abs(row_loss) + std::abs(column_loss);
    price[word] = prices()[cell];
    regret_[word] = std::max(0.0, cost[word] + price[word] - std::min(quote.value, quote.others));
  });

  double gap = regret_.sum();
  regret_ -= 2 * kRounding * (size + price);
  const double level = blank_price_level();
  for (Index cell = 0; cell < losses_.n_cells(); ++cell) {
    const double excess = prices()[cell] - level;
    gap += std::max(0.0, holder_of_cell_[cell] >= 0 ? -excess : excess);
  }
  return {cost.sum(), gap, 4 * kRounding * (size + price).sum(), size.sum()};
}

}  // namespace lightkern
