#include "lightrnn/runtime/file/word_tensors.hpp"

#include <algorithm>

namespace lightkern::lightrnn {
namespace {

struct TriePart {
  const char *suffix, *type;
  std::size_t element_size;
  Bytes WordTrie::Stored::* bytes;
};

constexpr TriePart kTrieParts[] = {{".alphabet", "I32", 4, &WordTrie::Stored::alphabet},
                                   {".branches", "U8", 1, &WordTrie::Stored::branches},
                                   {".letters", "U8", 1, &WordTrie::Stored::letters},
                                   {".ends", "U8", 1, &WordTrie::Stored::ends}};

Error wrong_word_count() { return {"its table or its vocabulary has another size than its header gives"}; }

Tensor byte_tensor(const char* name, const Bytes& bytes) { return {name, "U8", {bytes.size}, bytes}; }

TensorShape shape_of_dedicated(const Shape& shape) { return {static_cast<std::uint64_t>(shape.n_dedicated)}; }

TensorShape shape_of_shared(const Shape& shape) {
  return {static_cast<std::uint64_t>(shape.n_rows - shape.n_dedicated),
          static_cast<std::uint64_t>(shape.n_columns)};
}

Result<Vocabulary> take_word_list(NamedTensors& tensors, Index n_words) {
  Result<Bytes> bytes = tensors.take("vocabulary", "U8");
  if (!bytes) return bytes.error();
  const std::string_view text = bytes->text();
  // Counting comes first, as sorting takes dozens of bytes for each word, however short.
  if (std::count(text.begin(), text.end(), '\0') + 1 != n_words) return wrong_word_count();
  return Vocabulary::from_text(text);
}

Result<WordTrie> take_trie(NamedTensors& tensors, const std::string& name) {
  WordTrie::Stored stored;
  for (const TriePart& part : kTrieParts) {
    Result<Bytes> bytes = tensors.take(name + part.suffix, part.type);
    if (!bytes) return bytes.error();
    stored.*part.bytes = *bytes;
  }
  return WordTrie::open(stored);
}

void add_trie(std::vector<Tensor>& tensors, const std::string& name, const WordTrie& trie) {
  const WordTrie::Stored stored = trie.stored();
  for (const TriePart& part : kTrieParts) {
    const Bytes& bytes = stored.*part.bytes;
    tensors.push_back({name + part.suffix, part.type, {bytes.size / part.element_size}, bytes});
  }
}

Result<Vocabulary> take_word_trie(NamedTensors& tensors, Index n_words) {
  Result<WordTrie> trie = take_trie(tensors, "trie");
  if (!trie) return trie.error();
  Result<Bytes> words = tensors.take("trie.words", "U8");
  if (!words) return words.error();
  if (static_cast<Index>(trie->n_ends()) != n_words) return wrong_word_count();
  return Vocabulary::from_trie(std::move(*trie), *words);
}

Result<std::vector<Word>> take_plain_cells(NamedTensors& tensors, const Shape& shape) {
  Result<Bytes> dedicated = tensors.take("dedicated", "I32", shape_of_dedicated(shape));
  if (!dedicated) return dedicated.error();
  Result<Bytes> shared = tensors.take("table", "I32", shape_of_shared(shape));
  if (!shared) return shared.error();
  std::vector<Word> cells((dedicated->size + shared->size) / sizeof(Word));
  const auto after_dedicated = std::copy_n(dedicated->as<Word>(), shape.n_dedicated, cells.begin());
  std::copy_n(shared->as<Word>(), shared->size / sizeof(Word), after_dedicated);
  return cells;
}

Result<std::vector<Word>> take_packed_cells(NamedTensors& tensors, const Shape& shape) {
  Result<Bytes> bytes = tensors.take("cells", "U8");
  if (!bytes) return bytes.error();
  const TensorShape shared = shape_of_shared(shape);
  const auto packed = PackedArray::view(*bytes, shape.n_dedicated + shared[0] * shared[1], shape.n_words);
  if (!packed) return wrong_word_count();
  std::vector<Word> cells(packed->size());
  for (std::size_t cell = 0; cell < cells.size(); ++cell)
    cells[cell] = static_cast<Word>((*packed)[cell]) + kEmpty;
  return cells;
}

}  // namespace

Result<Vocabulary> take_vocabulary(NamedTensors& tensors, Index n_words, bool compact) {
  return compact ? take_word_trie(tensors, n_words) : take_word_list(tensors, n_words);
}

Result<WordTable> take_table(NamedTensors& tensors, const Shape& shape, bool compact) {
  // Training makes about √V columns. The square of the limit, 4√V, needs no rounding.
  if (std::int64_t{shape.n_columns} * shape.n_columns > 16 * std::int64_t{shape.n_words}) {
    return Error{"its table claims " + std::to_string(shape.n_columns) + " columns for " +
                 std::to_string(shape.n_words) + " words"};
  }
  Result<std::vector<Word>> cells =
      compact ? take_packed_cells(tensors, shape) : take_plain_cells(tensors, shape);
  if (!cells) return cells.error();
  if (const char* fault = table_fault(shape, *cells)) return Error{fault};
  return WordTable(shape, std::move(*cells));
}

Result<std::shared_ptr<const Speller>> take_speller(NamedTensors& tensors) {
  if (!tensors.has("speller.weights", "U8")) return std::shared_ptr<const Speller>();
  Result<WordTrie> grams = take_trie(tensors, "speller");
  if (!grams) return grams.error();
  Result<Bytes> weights = tensors.take("speller.weights", "U8"),
                escapes = tensors.take("speller.escapes", "U8");
  if (!weights || !escapes) return weights ? escapes.error() : weights.error();
  Result<Speller> speller = Speller::open(std::move(*grams), *weights, *escapes);
  if (!speller) return speller.error();
  return std::make_shared<const Speller>(std::move(*speller));
}

void add_speller(std::vector<Tensor>& tensors, const Speller& speller) {
  add_trie(tensors, "speller", speller.grams());
  tensors.push_back(byte_tensor("speller.weights", speller.weights()));
  tensors.push_back(byte_tensor("speller.escapes", speller.escapes()));
}

void add_vocabulary(std::vector<Tensor>& tensors, const Vocabulary& vocabulary, bool compact) {
  if (!compact) {
    const std::string text = vocabulary.to_text();
    tensors.push_back(byte_tensor("vocabulary", Bytes::borrowing(text.data(), text.size()).copy()));
    return;
  }
  add_trie(tensors, "trie", vocabulary.trie());
  tensors.push_back(byte_tensor("trie.words", vocabulary.words_at_ends()));
}

void add_table(std::vector<Tensor>& tensors, const WordTable& table, const Shape& shape, bool compact) {
  const std::vector<Word>& cells = table.cells();
  if (!compact) {
    const auto n_dedicated = static_cast<std::size_t>(shape.n_dedicated);
    tensors.push_back(
        {"dedicated", "I32", shape_of_dedicated(shape), Bytes::borrowing(cells.data(), n_dedicated)});
    tensors.push_back({"table", "I32", shape_of_shared(shape),
                       Bytes::borrowing(cells.data() + n_dedicated, cells.size() - n_dedicated)});
    return;
  }
  PackedArray::Builder packed(cells.size(), shape.n_words);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) packed.set(cell, cells[cell] - kEmpty);
  tensors.push_back(byte_tensor("cells", std::move(packed).finish().bytes()));
}

}  // namespace lightkern::lightrnn
