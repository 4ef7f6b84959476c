#include "lightrnn/runtime/search/word_search.hpp"

#include <algorithm>

#include "common/cancellation.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr double kAnything = -kInfinity;
// A search's batches double in size, so a short search wastes little and a long one multiplies fast.
// Each row of a batch takes about 15 KB of scratch space, which a small device notices.
constexpr std::size_t kFirstBatch = 6, kLargestBatch = 12;
// Scored rows are kept for the next key up to this many, the likeliest first. All would take 4 bytes a word.
constexpr std::ptrdiff_t kMostRowsKept = 128;

bool is_better(const ScoredWord& first, const ScoredWord& second) {
  return first.log_prob != second.log_prob ? first.log_prob > second.log_prob : first.word < second.word;
}

}  // namespace

Candidates::Candidates(const Model& model, bool is_candidate)
    : table_(&model.table()),
      is_candidate_(model.shape().n_words, is_candidate),
      n_in_row_(model.shape().n_rows) {}

Candidates Candidates::all(const Model& model) {
  Candidates candidates(model, true);
  const WordTable& table = model.table();
  for (Symbol row = 0; row < model.shape().n_rows; ++row) {
    const Word* words = table.words_in(row);
    const Index n_cells = table.n_cells_in(row);
    candidates.n_in_row_[row] = n_cells - std::count(words, words + n_cells, kEmpty);
  }
  return candidates;
}

void Candidates::set(Word word, bool is_candidate) {
  if (is_candidate_[word] == is_candidate) return;
  is_candidate_[word] = is_candidate;
  n_in_row_[table_->row(word)] += is_candidate ? 1 : -1;
}

WordSearch::WordSearch(const Predictor& predictor, State state)
    : predictor_(predictor),
      forecast_(predictor.forecast(std::move(state))),
      column_log_probs_(predictor.model().shape().n_rows - predictor.model().shape().n_dedicated) {}

Vector<float>& WordSearch::columns_of(Symbol row) {
  return column_log_probs_[row - predictor_.model().shape().n_dedicated];
}

void WordSearch::score_columns(const std::vector<Symbol>& rows) {
  std::vector<Symbol> unscored;
  for (const Symbol row : rows) {
    if (columns_of(row).size() == 0) unscored.push_back(row);
  }
  const Matrix<float> log_probs =
      predictor_.column_log_probs(forecast_, unscored.data(), static_cast<Index>(unscored.size()));
  for (Index index = 0; index < log_probs.rows(); ++index) columns_of(unscored[index]) = log_probs.row(index);
}

void WordSearch::visit(const Candidates& candidates, const std::function<double(ScoredWord)>& found) {
  const WordTable& table = predictor_.model().table();
  const Matrix<float>& of_row = forecast_.row_log_probs;
  std::vector<Symbol> unseen, batch;
  for (Symbol row = 0; row < of_row.size(); ++row) {
    if (candidates.has_any_in(row)) unseen.push_back(row);
  }
  const auto is_less_likely = [&](Symbol first, Symbol second) { return of_row(first) < of_row(second); };
  std::make_heap(unseen.begin(), unseen.end(), is_less_likely);

  double floor = kAnything;
  for (std::size_t capacity = kFirstBatch;; capacity = std::min(2 * capacity, kLargestBatch)) {
    check_cancelled();
    batch.clear();
    while (batch.size() < capacity && !unseen.empty() && of_row(unseen.front()) >= floor) {
      const Symbol row = unseen.front();
      std::pop_heap(unseen.begin(), unseen.end(), is_less_likely);
      unseen.pop_back();
      if (table.expects_column(row)) {
        batch.push_back(row);
      } else {
        floor = found({table.word_at(row, 0), of_row(row)});
      }
    }
    if (batch.empty()) return;
    score_columns(batch);
    for (const Symbol row : batch) {
      const Vector<float>& of_column = columns_of(row);
      const Word* words = table.words_in(row);
      for (Index column = 0; column < of_column.size(); ++column) {
        const double log_prob = double{of_row(row)} + of_column(column);
        if (candidates.has(words[column]) && log_prob >= floor) floor = found({words[column], log_prob});
      }
    }
    const auto is_kept = [](const Vector<float>& of_column) { return of_column.size() > 0; };
    if (std::count_if(column_log_probs_.begin(), column_log_probs_.end(), is_kept) > kMostRowsKept) {
      for (const Symbol row : batch) columns_of(row).resize(0);
    }
  }
}

std::vector<ScoredWord> WordSearch::top_words(Index k, const Candidates& candidates) {
  require(k > 0, "k must be at least 1");
  std::vector<ScoredWord> best;  // a heap, with the worst of them in front
  visit(candidates, [&](ScoredWord found) {
    best.push_back(found);
    std::push_heap(best.begin(), best.end(), is_better);
    if (static_cast<Index>(best.size()) > k) {
      std::pop_heap(best.begin(), best.end(), is_better);
      best.pop_back();
    }
    return static_cast<Index>(best.size()) == k ? best.front().log_prob : kAnything;
  });
  std::sort_heap(best.begin(), best.end(), is_better);
  return best;
}

double WordSearch::log_prob_of(Word word) {
  const WordTable& table = predictor_.model().table();
  const Symbol row = table.row(word);
  const double of_row = forecast_.row_log_probs(row);
  if (!table.expects_column(row)) return of_row;
  if (columns_of(row).size() == 0) score_columns({row});
  return of_row + columns_of(row)(table.column(word));
}

Vector<double> WordSearch::word_log_probs() {
  Vector<double> log_probs(predictor_.model().shape().n_words);
  visit(Candidates::all(predictor_.model()), [&](ScoredWord found) {
    log_probs(found.word) = found.log_prob;
    return kAnything;
  });
  return log_probs;
}

}  // namespace lightkern::lightrnn
