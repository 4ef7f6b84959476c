#include "lightrnn/runtime/file/memory_file.hpp"

#include <algorithm>

#include "common/cancellation.hpp"
#include "lightrnn/runtime/file/json.hpp"
#include "lightrnn/runtime/file/named_tensors.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

// What decides the words that a text becomes, less the fine points in which text rules differ.
std::string splitting_of(const Tokenizer& tokenizer) {
  return std::string(tokenizer_kind_name(tokenizer.kind)) + (tokenizer.lowercase ? ", lowercase" : "");
}

Result<std::vector<Token>> take_tokens(NamedTensors& tensors, const Vocabulary& vocabulary,
                                       std::size_t most) {
  Result<Bytes> words = tensors.take("words", "U8");
  if (!words) return words.error();
  const std::string_view text = words->text();
  if (!is_valid_utf8(text)) return Error{"its words are not valid UTF-8"};
  std::vector<Token> tokens;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\0', start), text.size());
    if (end == start) return Error{"one of its words is empty"};
    if (tokens.size() == most) return Error{"it lists more words than its history has"};
    tokens.push_back(Token::of(vocabulary, text.substr(start, end - start)));
    start = end + 1;
  }
  return tokens;
}

Result<Memory> memory_from(NamedTensors tensors, const Json* content, const LanguageModel& model) {
  const std::uint64_t max_words = as_count(member(content, "max_words")).value_or(0);
  if (max_words == 0 || max_words > kMostMemoryWords) return Error{"max_words must be from 1 to 10,000,000"};
  Result<Bytes> history = tensors.take("history", "U32");
  if (!history) return history.error();
  const std::size_t length = history->size / sizeof(Memory::Number);
  if (length > max_words) return Error{"its history is longer than its max_words"};
  // The end mark is listed even if no sentence has ended.
  Result<std::vector<Token>> tokens = take_tokens(tensors, *model.vocabulary, length + 1);
  if (!tokens) return tokens.error();
  if (const auto error = tensors.check_none_left()) return *error;

  Memory memory(model, static_cast<std::size_t>(max_words));
  for (std::size_t place = 0; place < length; ++place) {
    if (place % 4096 == 0) check_cancelled();
    const Memory::Number number = history->as<Memory::Number>()[place];
    if (number >= tokens->size()) return Error{"its history names a word that it does not list"};
    memory.add((*tokens)[number]);
  }
  return memory;
}

}  // namespace

std::vector<std::uint8_t> write_memory(const Memory& memory) {
  std::string words(memory.spelling(0));
  for (Memory::Number entry = 1; entry < memory.entries().size(); ++entry) {
    words.append(1, '\0').append(memory.spelling(entry));
  }
  const std::string content = R"({"kind":"memory","max_words":)" + std::to_string(memory.max_words()) +
                              R"(,"tokenizer":")" + splitting_of(memory.model().tokenizer) + R"("})";
  return write_tensors(
      {{"words", "U8", {words.size()}, Bytes::borrowing(words.data(), words.size())},
       {"history", "U32", {memory.size()}, Bytes::borrowing(memory.history().data(), memory.size())}},
      content, kPlainFormat);
}

Result<Memory> read_memory(const Bytes& bytes, const std::string& name, const LanguageModel& model) {
  Result<TensorFile> file = read_tensors(bytes, name, "memory");
  if (!file) return file.error();
  const std::optional<Json> metadata = parse_json(file->metadata);
  const Json* content = metadata ? member(&*metadata, "content") : nullptr;
  const std::string* kind = as_string(member(content, "kind"));
  if (kind == nullptr || *kind != "memory") {
    return Error{name + " is not a memory: it holds a " +
                 (kind != nullptr ? shown(*kind) : "nameless thing")};
  }
  if (file->version != kPlainFormat) return Error{name + " is a memory of a newer format: upgrade lightkern"};
  const std::string* splitting = as_string(member(content, "tokenizer"));
  if (splitting == nullptr || *splitting != splitting_of(model.tokenizer)) {
    return Error{"the memory in " + name + " was learned with the tokenizer " +
                 shown(splitting != nullptr ? *splitting : "") + ", and this model has " +
                 shown(splitting_of(model.tokenizer)) + ": load it with a model like its own"};
  }
  Result<Memory> memory = memory_from(NamedTensors(std::move(file->tensors)), content, model);
  if (!memory) return Error{name + " is not a valid lightkern memory: " + memory.error().message};
  return memory;
}

}  // namespace lightkern::lightrnn
