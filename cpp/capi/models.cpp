#include "capi/handles.hpp"
#include "lightrnn/runtime/file/disk.hpp"
#include "lightrnn/runtime/file/model_file.hpp"

namespace lightkern::capi {
namespace {

using lightrnn::Precision;

std::optional<Precision> precision_in(unsigned flags) {
  if ((flags & LK_INT8) != 0) return Precision::int8;
  if ((flags & LK_FLOAT32) != 0) return Precision::float32;
  return std::nullopt;
}

lightrnn::LoadOptions load_options(unsigned flags) {
  lightrnn::LoadOptions options;
  options.precision = precision_in(flags);
  return options;
}

lk_model* to_handle(lightrnn::Result<lightrnn::LanguageModel> opened) {
  if (!opened) return fail(opened.error().message);
  return new lk_model{std::make_shared<const lightrnn::LanguageModel>(std::move(*opened))};
}

}  // namespace
}  // namespace lightkern::capi

using namespace lightkern::capi;
namespace lightrnn = lightkern::lightrnn;

lk_model* lk_open(const char* path) { return lk_open_with(path, 0); }

lk_model* lk_open_with(const char* path, unsigned flags) {
  return guarded([&]() -> lk_model* {
    if (!is_given(path, "path") || !has_only(flags, kBothPrecisions)) return Failure{};
    return to_handle(lightrnn::open_model(path, load_options(flags)));
  });
}

lk_model* lk_open_bytes(const void* bytes, size_t size, unsigned flags) {
  return guarded([&]() -> lk_model* {
    if (!is_given(bytes, "bytes") || !has_only(flags, kBothPrecisions | LK_BORROW)) return Failure{};
    const auto given = lightrnn::Bytes::borrowing(static_cast<const std::uint8_t*>(bytes), size);
    const bool borrows = (flags & LK_BORROW) != 0;
    return to_handle(lightrnn::read_model(borrows ? given : given.copy(), "the file", load_options(flags)));
  });
}

int lk_save(const lk_model* model, const char* path, unsigned flags) {
  return guarded([&]() -> int {
    if (!is_given(model, "model") || !is_given(path, "path") ||
        !has_only(flags, kBothPrecisions | LK_COMPACT)) {
      return Failure{};
    }
    lightrnn::SaveOptions options;
    options.precision = precision_in(flags).value_or(model->shared->network->precision());
    options.compact = (flags & LK_COMPACT) != 0;
    if (const auto error = lightrnn::save_model(*model->shared, path, options)) return fail(error->message);
    return 0;
  });
}

void lk_close(lk_model* model) { delete model; }

int lk_precision(const lk_model* model) {
  if (!is_given(model, "model")) return Failure{};
  return model->shared->network->precision() == lightrnn::Precision::int8 ? LK_INT8 : LK_FLOAT32;
}

int lk_vocabulary_size(const lk_model* model) {
  if (!is_given(model, "model")) return Failure{};
  return static_cast<int>(model->shared->vocabulary->size());
}

int lk_knows(const lk_model* model, const char* word) {
  return guarded([&]() -> int {
    if (!is_given(model, "model") || !is_given(word, "word")) return Failure{};
    const std::string spelling = model->shared->tokenizer.normalize(from_c_string(word));
    return model->shared->vocabulary->find_or_unknown(spelling) == lightrnn::kUnknownWord ? 0 : 1;
  });
}

const char* lk_separator(const lk_model* model) {
  if (!is_given(model, "model")) return Failure{};
  return model->shared->tokenizer.separator().empty() ? "" : " ";
}
