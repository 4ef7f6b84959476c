#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lightrnn/runtime/result.hpp"
#include "lightrnn/runtime/words/bit_vector.hpp"
#include "lightrnn/runtime/words/packed_array.hpp"

namespace lightkern::lightrnn {

// A set of words as a succinct trie: a level-order unary degree sequence (LOUDS), which takes three bits
// and a letter for each node, and no pointers. A letter is a code point.
//
// Nodes are numbered level by level, and siblings in the order of their letters. So the children of a
// run of nodes are a run too, and what lies below a node is one run in each level.
class WordTrie {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;

  // A run of nodes, or of ends. It stops before `last`.
  struct Run {
    std::uint32_t first, last;
    bool empty() const { return first == last; }
  };

  // As a compact file holds it.
  struct Stored {
    Bytes alphabet;  // the letters in rising order, as 32-bit integers
    Bytes branches;  // bits: for each node, a one for each child and then a zero
    Bytes letters;   // packed: for each node, the place in the alphabet of the letter that leads to it
    Bytes ends;      // bits: for each node, whether a word ends there
  };

  // `words` are distinct, sorted and valid UTF-8. Sets `word_at_end` to the index in `words` of each end.
  static Result<WordTrie> build(const std::vector<std::string_view>& words,
                                std::vector<std::uint32_t>& word_at_end);
  // Any bytes are safe.
  static Result<WordTrie> open(const Stored& stored);
  // Valid while the trie lives.
  Stored stored() const;

  Node n_nodes() const { return branches_.n_ones() + 1; }
  char32_t letter(Node node) const { return alphabet_[letters_[node]]; }
  Node parent(Node node) const { return branches_.select(true, node - 1) - (node - 1); }
  Run children(Run nodes) const { return {first_child(nodes.first), first_child(nodes.last)}; }
  Run children_of(Node node) const;
  std::optional<Node> find_among(Run siblings, char32_t wanted) const;
  std::optional<Node> child(Node node, char32_t letter) const {
    return find_among(children_of(node), letter);
  }
  // The node that `letters` lead to from the root.
  std::optional<Node> find(std::string_view letters) const;

  // The nodes where words end are numbered again, in the same order, as "ends".
  bool is_end(Node node) const { return ends_[node]; }
  Run ends_among(Run nodes) const { return {ends_.rank(nodes.first), ends_.rank(nodes.last)}; }
  std::uint32_t n_ends() const { return ends_.rank(n_nodes()); }

  // Calls visit(end, spelling) for each word, in sorted order.
  void for_each_word(const std::function<void(std::uint32_t, std::string_view)>& visit) const;
  // A few nodes can spell very much text: "a", "aa", "aaa" and so on. Whether the words, written out, stay
  // in proportion to the trie.
  bool has_proportionate_text() const;

 private:
  // Where a node's bits start in the branches.
  std::uint32_t first_branch(Node node) const {
    return node == kRoot ? 0 : branches_.select(false, node - 1) + 1;
  }
  // Each earlier node has a zero before this node's bits, and each earlier child a one.
  Node first_child(Node node) const { return first_branch(node) - node + 1; }
  bool is_well_formed() const;

  std::vector<char32_t> alphabet_;
  BitVector branches_, ends_;
  PackedArray letters_;
};

}  // namespace lightkern::lightrnn
