#include <doctest/doctest.h>

#include <set>

#include "lightrnn/runtime/models.hpp"
#include "lightrnn/runtime/search/typed_letters.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

TEST_CASE("packed numbers of every width come back") {
  std::mt19937 random(1);
  for (unsigned width = 0; width <= 32; ++width) {
    const auto largest = static_cast<std::uint32_t>((std::uint64_t{1} << width) - 1);
    std::vector<std::uint32_t> values(37, largest);
    for (std::size_t index = 0; index < values.size(); index += 2) values[index] &= random();
    PackedArray::Builder builder(values.size(), largest);
    for (std::size_t index = values.size(); index-- > 0;) builder.set(index, values[index]);
    const PackedArray packed = std::move(builder).finish();
    CHECK(packed.bytes().size == (37 * std::max(width, 1U) + 7) / 8);
    for (std::size_t index = 0; index < values.size(); ++index) CHECK(packed[index] == values[index]);
    CHECK(PackedArray::view(packed.bytes(), 37, largest).has_value());
    CHECK(!PackedArray::view(packed.bytes(), 45, largest).has_value());
  }
}

TEST_CASE("rank and select agree with counting") {
  std::mt19937 random(2);
  for (const std::size_t n_bytes : {1, 8, 16, 203, 1000}) {
    std::vector<std::uint8_t> bytes(n_bytes);
    // Whole blocks of zeros and of ones come between the random ones.
    for (std::size_t index = 0; index < n_bytes; ++index)
      bytes[index] = index / 24 % 3 == 0 ? random() : index / 24 % 3 == 1 ? 0 : 255;
    const BitVector bits(Bytes::owning(bytes));
    std::uint32_t counts[2] = {0, 0}, after_zero = 0;
    for (std::uint32_t position = 0; position < 8 * n_bytes; ++position) {
      const unsigned bit = (unsigned{bytes[position / 8]} >> (position % 8)) % 2;
      CHECK(bits.rank(position) == counts[1]);
      CHECK(bits.select(bit == 1, counts[bit]++) == position);
      if (bit == 0) {
        for (; after_zero <= position; ++after_zero) CHECK(bits.next_zero(after_zero) == position);
      }
    }
    CHECK(bits.rank(8 * n_bytes) == counts[1]);
  }
}

TEST_CASE("a vocabulary answers as a list of its words does") {
  std::vector<std::string> words = random_spellings(600);
  words.insert(words.end(), {"", "new york", std::string(3000, 'x')});
  const Vocabulary built = *Vocabulary::from_text(joined(words, '\0'));
  const Vocabulary reopened =
      *Vocabulary::from_trie(*WordTrie::open(built.trie().stored()), built.words_at_ends());
  for (const Vocabulary* vocabulary : {&built, &reopened}) {
    CHECK(vocabulary->to_text() == joined(words, '\0'));
    for (Word word = 0; word < vocabulary->size(); ++word) CHECK(vocabulary->spelling(word) == words[word]);
    std::vector<std::string> queries = random_spellings(900);
    queries.insert(queries.end(), {"", "new", "<", "q", "aq", "a\xff", "\xd1", std::string(3000, 'x')});
    for (const std::string& query : queries) {
      const auto found = std::find(words.begin(), words.end(), query);
      CHECK(vocabulary->find(query) == (found == words.end() ? kEmpty : found - words.begin()));
      std::multiset<Word> expected, completions;
      for (Word word = 0; word < vocabulary->size(); ++word) {
        if (is_valid_utf8(query) && words[word].rfind(query, 0) == 0) expected.insert(word);
      }
      TypedLetters(query, {}).for_each_match(*vocabulary, [&](Word word, int) { completions.insert(word); });
      CHECK(completions == expected);
    }
    CHECK(vocabulary->known_start("new jersey") == 4);
    CHECK(vocabulary->known_start("猫") == 1);
    CHECK(vocabulary->known_start("qa") == 0);
  }
}

TEST_CASE("a vocabulary needs its marks first, distinct words and valid text") {
  const std::vector<std::vector<std::string>> lists{{""},
                                                    {"</s>"},
                                                    {"<unk>", "</s>"},
                                                    {"</s>", "a", "<unk>"},
                                                    {"</s>", "<unk>", "a", "a"},
                                                    {"</s>", "<unk>", "\xd1"},
                                                    {"</s>", "<unk>", "\xed\xa0\x80"}};
  for (const auto& words : lists) CHECK(!Vocabulary::from_text(joined(words, '\0')));
}

TEST_CASE("a trie with a flipped bit is refused, or is a sound trie of other words") {
  const Vocabulary sound = *Vocabulary::from_text(joined(random_spellings(40), '\0'));
  int n_refused = 0, n_opened = 0;
  for (const auto part : {&WordTrie::Stored::alphabet, &WordTrie::Stored::branches,
                          &WordTrie::Stored::letters, &WordTrie::Stored::ends}) {
    const Bytes original = sound.trie().stored().*part;
    // One flip changes the number of nodes or of ends, and two neighbouring ones may keep it.
    for (const unsigned flips : {1U, 3U}) {
      for (std::size_t bit = 0; bit < 8 * original.size; ++bit) {
        std::vector<std::uint8_t> bytes(original.data, original.data + original.size);
        bytes[bit / 8] ^= flips << (bit % 8);
        WordTrie::Stored stored = sound.trie().stored();
        stored.*part = Bytes::owning(bytes);
        Result<WordTrie> trie = WordTrie::open(stored);
        Result<Vocabulary> vocabulary =
            trie ? Vocabulary::from_trie(*trie, sound.words_at_ends()) : trie.error();
        ++(vocabulary ? n_opened : n_refused);
        if (!vocabulary) continue;
        CHECK(Vocabulary::from_text(vocabulary->to_text())->size() == 40);
        for (Word word = 0; word < 40; ++word) CHECK(vocabulary->find(vocabulary->spelling(word)) == word);
      }
    }
  }
  CHECK(n_refused > 500);
  CHECK(n_opened > 50);
}

TEST_CASE("a small trie may not spell a huge text") {
  // The words a, aa, aaa and so on: each node but the last has one child, and each ends a word.
  const auto chain = [](std::size_t n_nodes) {
    std::vector<std::uint8_t> branches(n_nodes / 4, 0x55);
    branches.back() = 0x15;
    return WordTrie::open({Bytes::owning(std::vector<char32_t>{'a'}), Bytes::owning(branches),
                           Bytes::owning(std::vector<std::uint8_t>(n_nodes / 8)),
                           Bytes::owning(std::vector<std::uint8_t>(n_nodes / 8, 0xFF))});
  };
  CHECK(chain(4000)->n_ends() == 4000);
  CHECK(!chain(8000));
}
