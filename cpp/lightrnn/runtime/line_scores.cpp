#include "lightrnn/runtime/line_scores.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "common/packs.hpp"
#include "common/parallel.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr Index kBlockRows = 48;    // states in one product, so that their gates stay in cache
constexpr Index kTaskLines = 512;   // enough that few of a task's steps are narrow
constexpr Index kThreadWords = 64;  // fewer are not worth waking a thread for

using Line = const Word*;  // its first word; it runs to the next end mark

bool sorts_before(Line first, Line second) {
  while (*first == *second && *first != kEndMark) ++first, ++second;
  return *first < *second;
}

// Walks the trie of some sorted lines, one word deep at a time, with a state for each branch.
class TrieWalk {
 public:
  TrieWalk(const Model& model, const Text& text, double* log_probs)
      : model_(model), table_(model.table()), text_(text), log_probs_(log_probs) {}

  void run(const Line* first, const Line* last) {
    states_.setZero(last - first, model_.state_size());
    next_states_.resize(last - first, model_.state_size());
    logits_.resize(std::min<Index>(kBlockRows, last - first),
                   std::max(model_.shape().n_rows, model_.shape().n_columns));
    branches_ = {{first, last, kEndMark, 0, 0}};
    for (depth_ = 0; !branches_.empty(); ++depth_) {
      score_rows();
      score_columns();
      record_and_go_on();
    }
  }

 private:
  // The lines that agree up to and including `word`.
  struct Branch {
    const Line *first, *last;
    Word word;
    Index state;  // its row of states_
    double log_prob;
  };

  // Finishes each branch's word, and splits the branch by the next one.
  void score_rows() {
    children_.clear();
    for_each_block(branches_, [&](const Branch* block, Index first, Index count) {
      Symbol symbols[kBlockRows];
      for (Index index = 0; index < count; ++index) symbols[index] = table_.last_symbol(block[index].word);
      model_.advance(symbols, states_.middleRows(first, count));
      model_.row_log_probs(states_.middleRows(first, count),
                           logits_.topLeftCorner(count, model_.shape().n_rows));
      for (Index index = 0; index < count; ++index) {
        for (const Line* line = block[index].first; line != block[index].last; line = children_.back().last) {
          const Word word = (*line)[depth_];
          const Line* last =
              std::find_if(line, block[index].last, [&](Line other) { return other[depth_] != word; });
          children_.push_back({line, last, word, first + index, logits_(index, table_.row(word))});
        }
      }
    });
  }

  // Children that need a column come first, so that their states lie together, and those that end a
  // line last, so that the others' states need not move again.
  void score_columns() {
    const auto needs_column = [&](const Branch& child) {
      return table_.expects_column(table_.row(child.word));
    };
    const auto others = std::partition(children_.begin(), children_.end(), needs_column);
    std::partition(others, children_.end(), [](const Branch& child) { return child.word != kEndMark; });
    for (Index index = 0; index < static_cast<Index>(children_.size()); ++index) {
      next_states_.row(index) = states_.row(children_[index].state);
      children_[index].state = index;
    }
    branches_.assign(children_.begin(), others);
    for_each_block(branches_, [&](const Branch* block, Index first, Index count) {
      Symbol rows[kBlockRows];
      for (Index index = 0; index < count; ++index) rows[index] = table_.row(block[index].word);
      model_.advance(rows, next_states_.middleRows(first, count));
      model_.column_log_probs(next_states_.middleRows(first, count), rows,
                              logits_.topLeftCorner(count, model_.shape().n_columns));
      for (Index index = 0; index < count; ++index) {
        children_[first + index].log_prob += logits_(index, table_.column(block[index].word));
      }
    });
  }

  void record_and_go_on() {
    branches_.clear();
    for (const Branch& child : children_) {
      for (const Line* line = child.first; line != child.last; ++line) {
        log_probs_[*line - text_.words + depth_] = child.log_prob;
      }
      if (child.word == kEndMark) continue;
      const auto place = static_cast<Index>(branches_.size());
      if (place != child.state) next_states_.row(place) = next_states_.row(child.state);
      branches_.push_back(child);
    }
    states_.swap(next_states_);
  }

  // Blocks are of near-equal height, as a short last one would multiply slowly.
  template <class Visit>
  static void for_each_block(const std::vector<Branch>& branches, const Visit& visit) {
    const auto size = static_cast<Index>(branches.size()), n_blocks = ceil_div(size, kBlockRows);
    for (Index block = 0; block < n_blocks; ++block) {
      check_cancelled();
      const Index first = size * block / n_blocks;
      visit(&branches[first], first, size * (block + 1) / n_blocks - first);
    }
  }

  const Model& model_;
  const WordTable& table_;
  Text text_;
  double* log_probs_;
  Index depth_ = 0;
  std::vector<Branch> branches_, children_;
  Matrix<float> states_, next_states_, logits_;
};

}  // namespace

void score_lines(const Model& model, const Text& text, int n_threads, double* log_probs) {
  require(text.size == 0 || text.words[text.size - 1] == kEndMark, "the last line has no end mark");
  std::vector<Line> lines;
  for (Index index = 0; index < text.size; ++index) {
    require(0 <= text.words[index] && text.words[index] < model.shape().n_words, "no such word");
    if (index == 0 || text.words[index - 1] == kEndMark) lines.push_back(text.words + index);
  }
  std::sort(lines.begin(), lines.end(), sorts_before);

  const auto n_lines = static_cast<Index>(lines.size());
  const Index n_workers = std::max<Index>(1, std::min<Index>(n_threads, text.size / kThreadWords));
  const Index n_tasks = std::min(n_lines, n_workers * ceil_div(n_lines, n_workers * kTaskLines));
  parallel_for(n_tasks, static_cast<int>(n_workers), [&](Index task, int) {
    const FlushDenormals flush;
    TrieWalk(model, text, log_probs)
        .run(lines.data() + n_lines * task / n_tasks, lines.data() + n_lines * (task + 1) / n_tasks);
  });
}

}  // namespace lightkern::lightrnn
