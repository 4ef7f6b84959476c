#include "lightrnn/runtime/words/word_trie.hpp"

#include <algorithm>
#include <deque>
#include <functional>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

// The branches take two bits a node, and their positions must fit 32 bits.
constexpr std::uint32_t kMostTrieNodes = 2'000'000'000;
// Russian words come to three letters a node, and paths or addresses to a few dozen.
constexpr std::uint64_t kMostLettersPerNode = 256, kLettersAlwaysAllowed = 1 << 24;

// A node that is still to be written: the sorted words that pass through it, and their bytes so far.
struct PendingNode {
  std::uint32_t first, last;
  std::size_t depth;
};

Bytes pack_bits(const std::vector<bool>& bits) {
  std::vector<std::uint8_t> bytes((bits.size() + 7) / 8);
  for (std::size_t index = 0; index < bits.size(); ++index) {
    bytes[index / 8] |= static_cast<std::uint8_t>((bits[index] ? 1U : 0U) << (index % 8));
  }
  return Bytes::owning(std::move(bytes));
}

std::vector<char32_t> distinct_letters(const std::vector<char32_t>& letters) {
  std::vector<bool> is_used(*std::max_element(letters.begin(), letters.end()) + 1);
  for (const char32_t letter : letters) is_used[letter] = true;
  std::vector<char32_t> alphabet;
  for (char32_t letter = 1; letter < is_used.size(); ++letter) {
    if (is_used[letter]) alphabet.push_back(letter);
  }
  return alphabet;
}

std::uint32_t place_in(const std::vector<char32_t>& alphabet, char32_t letter) {
  return static_cast<std::uint32_t>(std::lower_bound(alphabet.begin(), alphabet.end(), letter) -
                                    alphabet.begin());
}

bool is_alphabet(const std::vector<char32_t>& letters) {
  const auto is_character = [](char32_t letter) {
    const bool is_surrogate = 0xD800 <= letter && letter <= 0xDFFF;
    return letter != 0 && letter <= 0x10FFFF && !is_surrogate;
  };
  return std::all_of(letters.begin(), letters.end(), is_character) &&
         std::adjacent_find(letters.begin(), letters.end(), std::greater_equal<>()) == letters.end();
}

}  // namespace

Result<WordTrie> WordTrie::build(const std::vector<std::string_view>& words,
                                 std::vector<std::uint32_t>& word_at_end) {
  std::vector<bool> branches, ends;
  std::vector<char32_t> letters{0};  // none leads to the root
  std::deque<PendingNode> pending{{0, static_cast<std::uint32_t>(words.size()), 0}};
  word_at_end.clear();
  for (; !pending.empty(); pending.pop_front()) {
    if (ends.size() % 65536 == 0) check_cancelled();
    if (letters.size() > kMostTrieNodes) return Error{"the words have too many letters for one vocabulary"};
    const PendingNode node = pending.front();
    std::uint32_t word = node.first;
    ends.push_back(word < node.last && words[word].size() == node.depth);
    if (ends.back()) word_at_end.push_back(word++);
    while (word < node.last) {
      std::size_t depth = node.depth;
      letters.push_back(next_code_point(words[word], depth));
      const std::uint32_t first = word;
      const std::string_view step = words[first].substr(node.depth, depth - node.depth);
      while (word < node.last && words[word].substr(node.depth, step.size()) == step) ++word;
      pending.push_back({first, word, depth});
      branches.push_back(true);
    }
    branches.push_back(false);
  }

  WordTrie trie;
  trie.alphabet_ = distinct_letters(letters);
  trie.branches_ = BitVector(pack_bits(branches));
  trie.ends_ = BitVector(pack_bits(ends));
  PackedArray::Builder places(letters.size(), std::max<std::size_t>(trie.alphabet_.size(), 1) - 1);
  for (Node node = 1; node < letters.size(); ++node)
    places.set(node, place_in(trie.alphabet_, letters[node]));
  trie.letters_ = std::move(places).finish();
  return trie;
}

Result<WordTrie> WordTrie::open(const Stored& stored) {
  const Error misfit{"the parts of its trie do not fit each other"};
  const std::size_t n_letters = stored.alphabet.size / sizeof(char32_t);
  if (n_letters == 0 || stored.branches.size > kMostTrieNodes / 4) return misfit;
  WordTrie trie;
  trie.alphabet_.resize(n_letters);
  std::memcpy(trie.alphabet_.data(), stored.alphabet.data, n_letters * sizeof(char32_t));
  if (!is_alphabet(trie.alphabet_)) return Error{"its alphabet must hold Unicode characters in rising order"};

  trie.branches_ = BitVector(stored.branches);
  const std::uint64_t n_nodes = trie.n_nodes();
  const auto letters = PackedArray::view(stored.letters, n_nodes, static_cast<std::uint32_t>(n_letters - 1));
  if (!letters || stored.branches.size != (2 * n_nodes - 1 + 7) / 8 ||
      stored.ends.size != (n_nodes + 7) / 8) {
    return misfit;
  }
  trie.letters_ = *letters;
  trie.ends_ = BitVector(stored.ends);
  if (!trie.is_well_formed()) return misfit;
  if (!trie.has_proportionate_text())
    return Error{"its trie spells far more text than any vocabulary of its size"};
  return trie;
}

WordTrie::Stored WordTrie::stored() const {
  return {Bytes::borrowing(alphabet_.data(), alphabet_.size()), branches_.bytes(), letters_.bytes(),
          ends_.bytes()};
}

// Each node comes after its parent, siblings have rising letters, and each leaf ends a word.
bool WordTrie::is_well_formed() const {
  std::uint32_t position = 0;
  Node next_child = 1;
  for (Node node = 0; node < n_nodes(); ++node, ++position) {
    if (node >= next_child || !(branches_[position] || ends_[node])) return false;
    for (std::uint32_t least_place = 0; branches_[position]; ++position) {
      const std::uint32_t place = letters_[next_child++];
      if (place < least_place || place >= alphabet_.size()) return false;
      least_place = place + 1;
    }
  }
  return true;
}

bool WordTrie::has_proportionate_text() const {
  std::uint64_t n_letters = 0, depth = 0;
  for (Run level{kRoot, kRoot + 1}; !level.empty(); level = children(level), ++depth) {
    const Run ends = ends_among(level);
    n_letters += depth * (ends.last - ends.first);
  }
  return n_letters <= kLettersAlwaysAllowed + kMostLettersPerNode * n_nodes();
}

WordTrie::Run WordTrie::children_of(Node node) const {
  const std::uint32_t position = first_branch(node);
  return {position - node + 1, branches_.next_zero(position) - node + 1};
}

std::optional<WordTrie::Node> WordTrie::find_among(Run siblings, char32_t wanted) const {
  for (Run run = siblings; !run.empty();) {
    const Node middle = run.first + (run.last - run.first) / 2;
    if (letter(middle) == wanted) return middle;
    run = letter(middle) < wanted ? Run{middle + 1, run.last} : Run{run.first, middle};
  }
  return std::nullopt;
}

std::optional<WordTrie::Node> WordTrie::find(std::string_view letters) const {
  std::optional<Node> node = kRoot;
  for (std::size_t position = 0; node && position < letters.size();) {
    node = child(*node, next_code_point(letters, position));
  }
  return node;
}

// A depth-first walk meets the nodes of each level in their order. So a cursor for each level takes the place
// of rank and select, and memory is read in sequence.
void WordTrie::for_each_word(const std::function<void(std::uint32_t, std::string_view)>& visit) const {
  struct Cursor {
    Node node;
    std::uint32_t branch, end;
    std::uint32_t n_siblings_left = 0;
    std::size_t n_bytes_above = 0;  // of the spelling
  };
  std::vector<Cursor> cursors;
  for (Run level{kRoot, kRoot + 1}; !level.empty(); level = children(level)) {
    cursors.push_back({level.first, first_branch(level.first), ends_.rank(level.first)});
  }

  std::string spelling;
  std::size_t depth = 0;
  for (std::uint32_t n_visited = 0; n_visited < n_nodes(); ++n_visited) {
    if (n_visited % 65536 == 0) check_cancelled();
    while (depth > 0 && cursors[depth].n_siblings_left == 0) --depth;
    Cursor& cursor = cursors[depth];
    const Node node = cursor.node++;
    if (node != kRoot) {
      --cursor.n_siblings_left;
      const char32_t last = letter(node);
      spelling.resize(cursor.n_bytes_above);
      append_utf8({&last, 1}, spelling);
    }
    if (is_end(node)) visit(cursor.end++, spelling);
    const std::uint32_t n_children = branches_.next_zero(cursor.branch) - cursor.branch;
    cursor.branch += n_children + 1;
    if (n_children == 0) continue;
    Cursor& below = cursors[++depth];
    below.n_siblings_left = n_children;
    below.n_bytes_above = spelling.size();
  }
}

}  // namespace lightkern::lightrnn
