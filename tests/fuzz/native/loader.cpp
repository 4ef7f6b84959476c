// A libFuzzer target for the files of models and of memories. A random change would nearly always fail at the
// header's length or the checksum, so an input is also read as a header, a NUL and the tensors' bytes, and
// sealed as a true file is. Whatever opens must then work.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "capi/lightkern.h"
#include "lightrnn/runtime/file/model_file.hpp"
#include "lightrnn/runtime/file/sha256.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace {

using namespace lightkern::lightrnn;

void expect(bool condition) {
  if (!condition) std::abort();
}

std::string sealed(std::string_view input) {
  const std::string_view header = input.substr(0, input.find('\0'));
  const std::uint64_t length = header.size();
  std::string file(reinterpret_cast<const char*>(&length), sizeof length);
  file.append(header).append(input.substr(std::min(header.size() + 1, input.size())));
  const std::string blank(64, '0');
  if (const std::size_t place = file.find(blank); place != std::string::npos) {
    file.replace(place, blank.size(), sha256({file}));
  }
  return file;
}

void use(const lk_model* model, lk_memory* memory) {
  expect(std::isfinite(lk_score(model, "the cat </s> sat, Émile")));
  expect(lk_memory_learn(memory, "the cat saw Zoë\nthe", LK_NO_END) == 0);
  lk_session* session = lk_session_new(model);
  expect(lk_set_memory(session, memory) == 0 && lk_set_matching(session, 1, LK_IGNORE_CASE) == 0);
  for (const char* typed : {"", "the Ca"}) {
    const lk_suggestion* suggestions = nullptr;
    const int count = lk_suggest(session, typed, 3, &suggestions);
    expect(count >= 0);
    for (int i = 0; i < count; ++i) {
      expect(is_valid_utf8(suggestions[i].word) && std::isfinite(suggestions[i].probability));
    }
  }
  const char* sentence = "the cat saw Zoë";
  double score = 0;
  expect(lk_score_batch(session, &sentence, 1, 0, &score) == 0 && std::isfinite(score));
  expect(lk_generate(session, "the", 2, 1.0, 0) != nullptr);
  lk_session_free(session);
  lk_memory_free(memory);
}

void expect_a_reason() { expect(*lk_last_error() != '\0' && is_valid_utf8(lk_last_error())); }

void open_as_memory(const std::string& file) {
  static const lk_model* const model = lk_open(LIGHTKERN_TINY_MODEL);
  expect(model != nullptr);
  lk_memory* memory = lk_memory_open_bytes(model, file.data(), file.size());
  if (memory == nullptr) return expect_a_reason();
  std::size_t size = 0;
  const void* saved = lk_memory_bytes(memory, &size);
  lk_memory* copy = lk_memory_open_bytes(model, saved, size);
  expect(lk_memory_size(copy) == lk_memory_size(memory) && lk_memory_forget(copy, "the") >= 0);
  lk_memory_free(copy);
  use(model, memory);
}

void expect_to_save_and_open_again(const std::string& file, const SaveOptions& options) {
  Result<LanguageModel> model = read_model(Bytes::borrowing(file.data(), file.size()), "the file");
  expect(static_cast<bool>(model));
  auto saved = write_model(*model, options);
  if (saved) expect(static_cast<bool>(read_model(Bytes::owning(std::move(*saved)), "the copy")));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const unsigned settings = data[0];
  const std::string_view input(reinterpret_cast<const char*>(data + 1), size - 1);
  const std::string file = (settings & 1U) != 0 ? sealed(input) : std::string(input);
  if ((settings & 16U) != 0) {
    open_as_memory(file);
    return 0;
  }

  lk_model* model = lk_open_bytes(file.data(), file.size(), (settings & 2U) != 0 ? LK_INT8 : LK_FLOAT32);
  if (model == nullptr) {
    expect_a_reason();
    return 0;
  }
  use(model, lk_memory_new(model, 0));
  lk_close(model);
  SaveOptions options;
  options.precision = (settings & 4U) != 0 ? Precision::int8 : Precision::float32;
  options.compact = (settings & 8U) != 0;
  expect_to_save_and_open_again(file, options);
  return 0;
}
