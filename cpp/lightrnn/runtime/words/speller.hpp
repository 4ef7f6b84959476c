#pragma once

#include <string_view>
#include <vector>

#include "lightrnn/runtime/words/vocabulary.hpp"

namespace lightkern::lightrnn {

// How the words that a vocabulary lacks are spelled: a distribution over all strings but its words.
//
// Each letter is predicted from the known words that start as this one does so far, since most new words
// are old stems with other endings, and from an interpolated model of letter n-grams. The equations are in
// docs/reference/file-format.md.
class Speller {
 public:
  static constexpr std::size_t kOrder = 5;
  // Stands before a word's first letter and after its last. Unicode keeps it for a program's own use.
  static constexpr char32_t kBoundary = 0xFFFF;
  // A stored byte b is the weight 2^(-b / kStepsPerBit).
  static constexpr double kStepsPerBit = 8;

  // `grams` has a node for each n-gram. For each node, `weights` holds a byte for its last letter after the
  // others, and `escapes` a byte for what it leaves, as a context, to the next shorter one. Any bytes are
  // safe.
  static Result<Speller> open(WordTrie grams, const Bytes& weights, const Bytes& escapes);

  const WordTrie& grams() const { return grams_; }
  const Bytes& weights() const { return weights_; }
  const Bytes& escapes() const { return escapes_; }

  // The natural log of the chance that a new word is `letters` or, if it is not finished, starts with them.
  double log_prob(const Vocabulary& vocabulary, std::string_view letters, bool is_finished = true) const;

 private:
  // The n-grams that end at the last letter, from the empty one up.
  using Contexts = std::vector<WordTrie::Node>;

  double total_weight(WordTrie::Node context, WordTrie::Run children) const;
  // The n-grams' chance of `letter`. Sets `next` to the contexts after it.
  double chance_by_grams(const Contexts& contexts, char32_t letter, Contexts& next) const;

  WordTrie grams_;
  Bytes weights_, escapes_;
  double total_at_root_ = 0;  // kept, as Chinese gives the root thousands of children
};

// A letter of a word, as the n-grams hold it.
char32_t as_gram_letter(char32_t letter);

// From the distinct words of a text: those of its `vocabulary`, and those `left_out` of it.
Speller learn_spelling(const Vocabulary& vocabulary, const std::vector<std::string_view>& left_out);

}  // namespace lightkern::lightrnn
