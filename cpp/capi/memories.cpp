#include "capi/handles.hpp"
#include "lightrnn/runtime/file/disk.hpp"
#include "lightrnn/runtime/file/memory_file.hpp"

namespace lightkern::capi {
namespace {

lk_memory* to_handle(lightrnn::Result<lightrnn::Memory> opened) {
  if (!opened) return fail(opened.error().message);
  return new lk_memory{std::make_shared<lightrnn::Memory>(std::move(*opened)), {}};
}

}  // namespace
}  // namespace lightkern::capi

using namespace lightkern::capi;
namespace lightrnn = lightkern::lightrnn;

lk_memory* lk_memory_new(const lk_model* model, size_t max_words) {
  return guarded([&]() -> lk_memory* {
    if (!is_given(model, "model")) return Failure{};
    if (max_words > lightrnn::kMostMemoryWords) return fail("max_words must be at most 10,000,000");
    return to_handle(
        lightrnn::Memory(*model->shared, max_words == 0 ? lightrnn::kDefaultMemoryWords : max_words));
  });
}

lk_memory* lk_memory_open(const lk_model* model, const char* path) {
  return guarded([&]() -> lk_memory* {
    if (!is_given(model, "model") || !is_given(path, "path")) return Failure{};
    return to_handle(lightrnn::open_memory(path, *model->shared));
  });
}

lk_memory* lk_memory_open_bytes(const lk_model* model, const void* bytes, size_t size) {
  return guarded([&]() -> lk_memory* {
    if (!is_given(model, "model") || !is_given(bytes, "bytes")) return Failure{};
    const auto given = lightrnn::Bytes::borrowing(static_cast<const std::uint8_t*>(bytes), size);
    return to_handle(lightrnn::read_memory(given, "the file", *model->shared));
  });
}

int lk_memory_save(const lk_memory* memory, const char* path) {
  return guarded([&]() -> int {
    if (!is_given(memory, "memory") || !is_given(path, "path")) return Failure{};
    if (const auto error = lightrnn::save_memory(*memory->shared, path)) return fail(error->message);
    return 0;
  });
}

const void* lk_memory_bytes(lk_memory* memory, size_t* size) {
  return guarded([&]() -> const void* {
    if (!is_given(memory, "memory") || !is_given(size, "size")) return Failure{};
    memory->file = lightrnn::write_memory(*memory->shared);
    *size = memory->file.size();
    return memory->file.data();
  });
}

void lk_memory_free(lk_memory* memory) { delete memory; }

int lk_memory_learn(lk_memory* memory, const char* text, unsigned flags) {
  return guarded([&]() -> int {
    if (!is_given(memory, "memory") || !is_given(text, "text") || !has_only(flags, LK_NO_END))
      return Failure{};
    memory->shared->learn(from_c_string(text), boundaries_of(flags).end);
    return 0;
  });
}

int lk_memory_forget(lk_memory* memory, const char* word) {
  return guarded([&]() -> int {
    if (!is_given(memory, "memory") || !is_given(word, "word")) return Failure{};
    return static_cast<int>(memory->shared->forget(from_c_string(word)));
  });
}

int lk_memory_clear(lk_memory* memory) {
  return guarded([&]() -> int {
    if (!is_given(memory, "memory")) return Failure{};
    memory->shared->clear();
    return 0;
  });
}

int lk_memory_has(const lk_memory* memory, const char* word) {
  return guarded([&]() -> int {
    if (!is_given(memory, "memory") || !is_given(word, "word")) return Failure{};
    return memory->shared->has(from_c_string(word)) ? 1 : 0;
  });
}

int lk_memory_size(const lk_memory* memory) {
  if (!is_given(memory, "memory")) return Failure{};
  return static_cast<int>(memory->shared->size());
}

int lk_set_memory(lk_session* session, const lk_memory* memory) {
  return guarded([&]() -> int {
    if (!is_given(session, "session")) return Failure{};
    if (memory != nullptr && !memory->shared->suits(*session->model)) {
      return fail("the memory comes from a model with other words; open its bytes with this model");
    }
    session->memory = memory != nullptr ? memory->shared : nullptr;
    return 0;
  });
}
