#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lightrnn/network/word_table.hpp"
#include "lightrnn/runtime/result.hpp"
#include "lightrnn/runtime/words/word_trie.hpp"

namespace lightkern::lightrnn {

constexpr Word kUnknownWord = 1;

// The words that a model knows: the end mark, the unknown word, and then words by falling count.
// It takes about seven bytes a word, most of which may stay in a mapped file.
class Vocabulary {
 public:
  // `text` is the words in UTF-8, with a NUL between each and the next.
  static Result<Vocabulary> from_text(std::string_view text);
  // `words` holds the word at each of the trie's ends, packed. Any bytes are safe.
  static Result<Vocabulary> from_trie(WordTrie trie, const Bytes& words);

  std::string to_text() const;
  const WordTrie& trie() const { return trie_; }
  const Bytes& words_at_ends() const { return word_at_end_.bytes(); }

  Index size() const { return static_cast<Index>(word_at_end_.size()); }
  // kEmpty if there is no such word.
  Word find(std::string_view spelling) const;
  Word find_or_unknown(std::string_view spelling) const;
  std::string spelling(Word word) const;

  // How many of these letters, from the first, start some word.
  std::size_t known_start(std::string_view letters) const;
  // The word that ends at a node of the trie, where one does.
  Word word_at(WordTrie::Node node) const;
  // Visits each word that ends at `node` or below it, in no useful order.
  void for_each_below(WordTrie::Node node, const std::function<void(Word)>& visit) const;

 private:
  WordTrie trie_;
  PackedArray word_at_end_, node_of_word_;
};

}  // namespace lightkern::lightrnn
