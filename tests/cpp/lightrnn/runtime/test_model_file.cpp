#include <doctest/doctest.h>

#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "lightrnn/runtime/file/disk.hpp"
#include "lightrnn/runtime/file/model_file.hpp"
#include "lightrnn/runtime/file/sha256.hpp"
#include "lightrnn/runtime/file/tensor_file.hpp"
#include "lightrnn/runtime/models.hpp"
#include "lightrnn/runtime/scorer.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

namespace {

constexpr SaveOptions kEveryLayout[] = {{Precision::float32, false},
                                        {Precision::float32, true},
                                        {Precision::int8, false},
                                        {Precision::int8, true}};

double sample_score(const LanguageModel& model) {
  return Scorer(model).score(joined(random_spellings(12), ' '));
}

template <class T>
bool fails_with(const Result<T>& result, const char* words) {
  return !result && result.error().message.find(words) != std::string::npos;
}

// Gives a changed file a true checksum.
Bytes resealed(std::string file) {
  const std::size_t place = file.find_first_of("0123456789abcdef", file.find("sha256") + 6);
  file.replace(place, 64, 64, '0');
  file.replace(place, 64, sha256({file}));
  return Bytes::borrowing(file.data(), file.size()).copy();
}

}  // namespace

TEST_CASE("SHA-256 gives the standard's examples") {
  CHECK(sha256({}) == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  CHECK(sha256({"a", "", "bc"}) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(sha256({"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"}) ==
        "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  CHECK(sha256({std::string(333'333, 'a'), std::string(666'667, 'a')}) ==
        "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_CASE("a model comes back from every layout, wherever its bytes lie") {
  const LanguageModel model = random_language_model();
  for (const SaveOptions& options : kEveryLayout) {
    const std::vector<std::uint8_t> file = *write_model(model, options);
    for (const std::size_t shift : {0, 1}) {
      std::vector<std::uint8_t> shifted = file;
      shifted.insert(shifted.begin(), shift, 0);
      const LanguageModel loaded = *read_model(Bytes::owning(shifted).slice(shift, file.size()), "file");
      CHECK(loaded.network->precision() == options.precision);
      const double expected = sample_score(random_language_model(options.precision));
      const bool rounds_biases = options.compact && options.precision == Precision::int8;
      CHECK(std::abs(sample_score(loaded) - expected) <= (rounds_biases ? 1e-3 : 0));
      CHECK(loaded.vocabulary->to_text() == model.vocabulary->to_text());
      CHECK((loaded.arguments == model.arguments && loaded.history == model.history));
      CHECK(*write_model(loaded, options) == file);
    }
  }
}

TEST_CASE("a compact file's matrices and words are used where they lie") {
  const Bytes file = Bytes::owning(*write_model(random_language_model(), {Precision::int8, true}));
  const LanguageModel model = *read_model(file, "file");
  const auto offset = [&](const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(file.data);
  };
  const std::int8_t* matrix = model.network->stored_weights().blocks.front().integers;
  CHECK((offset(matrix) < file.size && offset(matrix) % 64 == 0));
  CHECK(offset(model.vocabulary->trie().stored().letters.data) < file.size);
  CHECK(offset(model.vocabulary->words_at_ends().data) < file.size);
}

TEST_CASE("the caller may choose the arithmetic, and refuse the memory") {
  const Bytes file = Bytes::owning(*write_model(random_language_model(), {}));
  CHECK(read_model(file, "file", {Precision::int8, {}})->network->precision() == Precision::int8);
  CHECK(fails_with(read_model(file, "file", {{}, [](std::uint64_t n_bytes) { return n_bytes < 100; }}),
                   "memory"));
}

TEST_CASE("a changed byte under a true checksum gets an error or a model that works") {
  std::mt19937 random(5);
  int n_refused = 0, n_opened = 0;
  for (const SaveOptions& options : kEveryLayout) {
    const std::string sound(Bytes::owning(*write_model(random_language_model(), options)).text());
    const std::size_t first = sound.find("version");
    for (int trial = 0; trial < 500; ++trial) {
      std::string file = sound;
      const std::size_t place = first + random() % (file.size() - first);
      file[place] = static_cast<char>(trial % 2 == 0 ? '0' + random() % 10 : random());
      Result<LanguageModel> model = read_model(resealed(file), "that file");
      ++(model ? n_opened : n_refused);
      CHECK((model ? std::isfinite(sample_score(*model)) : fails_with(model, "that file ")));
    }
    for (std::size_t size = 0; size < sound.size(); size += 97) {
      CHECK(!read_model(Bytes::borrowing(sound.data(), size).copy(), "file"));
    }
  }
  CHECK(n_refused > 300);
  CHECK(n_opened > 300);
}

#if __has_include(<sys/mman.h>)
TEST_CASE("a mapped model outlives the replacement of its file") {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / ("lightkern-" + std::to_string(std::random_device()()));
  fs::create_directory(folder);
  const std::string path = folder / "model.lk", link = folder / "link.lk";
  const LanguageModel original = random_language_model();
  CHECK(open_model(path).error().system_code == ENOENT);
  CHECK(fails_with(open_model(folder), "is a folder"));
  std::ofstream(path).close();
  CHECK(fails_with(open_model(path), "not a lightkern model"));

  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, link);
  REQUIRE(!save_model(original, link, {Precision::int8, true}));
  const LanguageModel mapped = *open_model(path);
  const double score = sample_score(mapped);
  REQUIRE(!save_model(original, link, {}));
  CHECK(sample_score(mapped) == score);
  CHECK(sample_score(*open_model(path)) == sample_score(original));
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  CHECK(save_model(original, folder, {}).value_or(Error{}).system_code == EISDIR);
  CHECK(save_model(original, folder / "no" / "model.lk", {}).value_or(Error{}).system_code == ENOENT);
  CHECK(fs::remove_all(folder) == 3);  // no draft is left
}
#endif
