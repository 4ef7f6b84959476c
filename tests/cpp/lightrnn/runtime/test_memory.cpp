#include <doctest/doctest.h>

#include <cmath>
#include <filesystem>

#include "lightrnn/runtime/file/disk.hpp"
#include "lightrnn/runtime/models.hpp"
#include "lightrnn/runtime/scorer.hpp"
#include "lightrnn/runtime/search/suggester.hpp"

using namespace lightkern;
using namespace lightkern::lightrnn;
using namespace lightkern::lightrnn::testing;

TEST_CASE("a suggester follows a memory that changes between keys, and tells new words apart") {
  LanguageModel model = random_language_model(Precision::int8);
  model.speller = std::make_shared<const Speller>(learn_spelling(*model.vocabulary, {"zebra"}));
  Memory memory(model);
  Suggester suggester(model);
  CHECK(suggester.suggest("Ann z", 3, {}, &memory).empty());
  memory.learn("Ann Zebra\r\nCy zoo\rAnn", /*ends_sentence=*/false);
  memory.learn("zebra");
  CHECK(memory.size() == 9);
  for (const auto& [typed, word] : {std::pair{"Ann z", "zebra"}, {"Cy z", "zoo"}, {"Cy ezb", "zebra"}}) {
    const std::vector<Suggestion> found = suggester.suggest(typed, 1, {/*max_typos=*/1}, &memory);
    REQUIRE(found.size() == 1);
    CHECK(found.front().word == word);
  }
  const Scorer scorer(model, std::nullopt, &memory);
  CHECK(std::log10(suggester.suggest("Cy z", 1, {}, &memory).front().probability) ==
        doctest::Approx(scorer.score_words("Cy zoo").log10[1]));
  CHECK(memory.forget("ZOO!") == 1);
  CHECK(suggester.suggest("Cy zo", 3, {}, &memory).empty());
}

#if __has_include(<sys/mman.h>)
TEST_CASE("a memory comes back from the disk, and needs its file no longer") {
  namespace fs = std::filesystem;
  const std::string path =
      fs::temp_directory_path() / ("lightkern-" + std::to_string(std::random_device()()));
  const LanguageModel model = random_language_model();
  Memory memory(model, 40);
  memory.learn(joined(random_spellings(std::size_t{2} * kWords), ' '));
  REQUIRE(!save_memory(memory, path));
  Result<Memory> loaded = open_memory(path, model);
  fs::remove(path);
  REQUIRE(loaded);
  CHECK(write_memory(*loaded) == write_memory(memory));
  CHECK(loaded->max_words() == 40);
  CHECK(open_memory(path, model).error().system_code == ENOENT);
}
#endif
