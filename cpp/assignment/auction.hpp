#pragma once

#include <deque>

#include "assignment/price_table.hpp"

namespace lightkern {

// Bertsekas's auction for words and cells. A word bids for its cheapest cell, raises that cell's
// price to match its next best (by epsilon at least), and evicts the holder. Cells beyond the
// number of words go to blanks, bidders whose losses are all zero.
class Auction {
 public:
  struct Survey {
    double cost;
    double gap;       // the cost minus the lower bound that the prices prove
    double rounding;  // a gap this small cannot be told from zero
    double size;      // the sum of the absolute losses that make up the cost
  };

  // `order` lists every word; those that care most should come first.
  Auction(const TableLosses& losses, Indexes order, int n_threads);

  // Lets the words that are more than epsilon from their best cell bid, until at most `leftover`
  // are waiting. Those get the best free cells, and so every word has a cell on return.
  void run_round(double epsilon, Index leftover);

  // A larger `slack` is quicker, and may overstate the gap by that much for each word.
  Survey survey(double slack);

  [[nodiscard]] const Indexes& cells() const { return cell_of_word_; }
  [[nodiscard]] Eigen::Map<const Values> prices() const { return prices_.prices(); }

 private:
  static constexpr Index kNobody = -1;
  static constexpr Index kBlank = -2;

  template <typename Visit>
  void serve_batch(Visit visit);
  void bid(Index bidder, const WordLosses& losses, double epsilon);
  void seat(Index bidder, Index cell);
  void seat_all_blanks(double epsilon);
  void seat_leftovers();
  [[nodiscard]] double blank_price_level() const;

  const TableLosses& losses_;
  Indexes order_;
  int n_threads_;
  PriceTable prices_;
  Indexes cell_of_word_;
  Indexes holder_of_cell_;
  Values regret_;  // how far each word was from its best cell at the last survey
  std::deque<Index> waiting_;
  Index waiting_blanks_ = 0;
  TableLosses::Batch batch_;
  WordLosses word_losses_;
  PriceTable::Scratch scratch_;
};

}  // namespace lightkern
