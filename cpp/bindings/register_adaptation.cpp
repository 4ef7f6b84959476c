// What takes a model beyond its vocabulary and its training text: the speller and the memory.
#include <pybind11/stl.h>

#include "bindings/register.hpp"
#include "bindings/results.hpp"
#include "bindings/runtime.hpp"
#include "lightrnn/runtime/file/memory_file.hpp"
#include "lightrnn/runtime/file/word_tensors.hpp"
#include "lightrnn/training/mixing_fit.hpp"

namespace lightkern::bindings {
namespace adaptation_bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

Speller speller_of_words(const Vocabulary& vocabulary, std::string_view left_out) {
  return run_released([&] { return learn_spelling(vocabulary, split_spellings(left_out)); });
}

// A pickle holds a speller as a file of its own tensors.
py::bytes speller_bytes(const Speller& speller) {
  std::vector<Tensor> tensors;
  add_speller(tensors, speller);
  return python_bytes(write_tensors(tensors, "{}", kPlainFormat));
}

Speller speller_from_bytes(std::string_view data) {
  const Bytes bytes = Bytes::borrowing(data.data(), data.size()).copy();
  NamedTensors tensors(value_of(read_tensors(bytes, "the pickle's speller", "speller")).tensors);
  const std::shared_ptr<const Speller> speller = value_of(take_speller(tensors));
  require(speller != nullptr, "the pickle's speller is empty");
  return *speller;
}

// The memory changes under the GIL, so other threads see it between two words, and so does Ctrl-C.
void learn_sentence(SharedMemory& shared, py::handle given, bool ends_sentence) {
  const LanguageModel model = shared.to_read()->model();
  const Sentence sentence(given);
  const Words words = run_released([&] { return sentence.words(model.tokenizer); });
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    shared.to_change().add(Token::of(*model.vocabulary, words[index]));
  }
  shared.to_change().learn(Words{}, ends_sentence);
}

// In the order of their first places, and without the two marks.
py::list word_counts(const SharedMemory& shared, bool only_new) {
  const std::shared_ptr<const Memory> memory = shared.to_read();
  std::vector<std::size_t> counts(memory->entries().size());
  for (const Memory::Number entry : memory->history()) ++counts[entry];
  py::list pairs;
  for (Memory::Number entry = 0; entry < counts.size(); ++entry) {
    const WordKey key = memory->entries()[entry].key;
    const bool is_mark = key == key_of_known(kEndMark) || key == key_of_known(kUnknownWord);
    if (is_mark || (only_new && key < kNewWordBit)) continue;
    pairs.append(py::make_tuple(python_text(memory->spelling(entry)), counts[entry]));
  }
  return pairs;
}

py::bytes memory_bytes(const SharedMemory& shared) {
  const std::shared_ptr<const Memory> memory = shared.to_read();
  return python_bytes(run_released([&] { return write_memory(*memory); }));
}

SharedMemory memory_from_bytes(const LanguageModel& model, std::string_view data, py::handle name) {
  const std::string shown_name = utf8_of(name);
  const Bytes bytes = Bytes::borrowing(data.data(), data.size());
  return SharedMemory(value_of(run_released([&] { return read_memory(bytes, shown_name, model); })));
}

void read_for_mixing(MixingFit& fit, const LanguageModel& model, const SpelledCorpus& corpus) {
  const SpelledText text = corpus.text();
  run_released([&] { fit.read(model, text); });
}

MixingWeights solve_mixing(const MixingFit& fit, const std::optional<MixingWeights>& start) {
  return run_released([&] { return fit.solve(start ? Mixing{*start} : Mixing::built_in()).weights; });
}

void define_adaptation(py::module_& module) {
  py::class_<SpelledCorpus>(module, "SpelledCorpus", py::module_local())
      .def(py::init<Array<Word>, std::string_view, Array<std::int32_t>>(), "ids"_a.noconvert(),
           "new_spellings"_a, "spelling_of_unknown"_a.noconvert());

  py::class_<Speller>(module, "Speller", py::module_local())
      .def(py::init(&speller_of_words), "vocabulary"_a, "left_out"_a)
      .def_static("from_bytes", speller_from_bytes, "data"_a)
      .def("to_bytes", speller_bytes);

  py::class_<SharedMemory>(module, "Memory", py::module_local())
      .def(py::init([](const LanguageModel& model, std::size_t max_words) {
             return SharedMemory(Memory(model, max_words));
           }),
           "model"_a, "max_words"_a, py::keep_alive<1, 2>())
      .def_static("from_bytes", memory_from_bytes, "model"_a, "data"_a, "name"_a, py::keep_alive<0, 1>())
      .def("to_bytes", memory_bytes)
      .def(
          "copy", [](const SharedMemory& self) { return self; }, py::keep_alive<0, 1>())
      .def("__len__", [](const SharedMemory& self) { return self.to_read()->size(); })
      .def_property_readonly("max_words",
                             [](const SharedMemory& self) { return self.to_read()->max_words(); })
      .def(
          "suits",
          [](const SharedMemory& self, const LanguageModel& model) { return self.to_read()->suits(model); },
          "model"_a)
      .def(
          "has", [](const SharedMemory& self, py::handle word) { return self.to_read()->has(utf8_of(word)); },
          "word"_a)
      .def("word_counts", word_counts, "only_new"_a)
      .def("learn", learn_sentence, "sentence"_a, "eos"_a)
      .def(
          "forget",
          [](SharedMemory& self, py::handle word) { return self.to_change().forget(utf8_of(word)); },
          "word"_a)
      .def("clear", [](SharedMemory& self) { self.to_change().clear(); });

  py::class_<MixingFit>(module, "MixingFit", py::module_local())
      .def(py::init<>())
      .def("read", read_for_mixing, "model"_a, "corpus"_a)
      .def("solve", solve_mixing, "start"_a);

  module.attr("DEFAULT_MEMORY_WORDS") = kDefaultMemoryWords;
  module.attr("MOST_MEMORY_WORDS") = kMostMemoryWords;
}

}  // namespace
}  // namespace adaptation_bindings

void register_adaptation(py::module_& module) { adaptation_bindings::define_adaptation(module); }

}  // namespace lightkern::bindings
