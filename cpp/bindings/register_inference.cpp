#include <pybind11/stl.h>

#include <cstring>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "lightrnn/generation.hpp"
#include "lightrnn/word_numbering.hpp"

namespace lightkern::bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

// A state crosses as bytes, which are immutable, hashable and cheap to make.
py::bytes to_bytes(const State& state) {
  return {reinterpret_cast<const char*>(state.data()),
          static_cast<std::size_t>(state.size()) * sizeof(float)};
}

State to_state(const Predictor& predictor, std::string_view bytes) {
  State state(1, predictor.model().state_size());
  require(bytes.size() == static_cast<std::size_t>(state.size()) * sizeof(float),
          "the state belongs to another model");
  std::memcpy(state.data(), bytes.data(), bytes.size());
  return state;
}

py::bytes read_words(const Predictor& predictor, const std::vector<Word>& words) {
  State state = predictor.start();
  run_released([&] {
    for (const Word word : words) predictor.read(state, word);
  });
  return to_bytes(state);
}

py::tuple score_words(const Predictor& predictor, std::string_view bytes, const std::vector<Word>& words) {
  State state = to_state(predictor, bytes);
  double log_prob = 0;
  run_released([&] {
    for (const Word word : words) log_prob += predictor.score(state, word);
  });
  return py::make_tuple(log_prob, to_bytes(state));
}

Array<double> word_log_probs(const Predictor& predictor, std::string_view bytes) {
  const State state = to_state(predictor, bytes);
  const Vector<double> log_probs = run_released([&] { return predictor.word_log_probs(state); });
  return Array<double>(log_probs.size(), log_probs.data());
}

py::list top_words(const Predictor& predictor, std::string_view bytes, Index k, const Array<bool>& allowed) {
  require(allowed.size() == predictor.model().shape().n_words, "`allowed` needs one flag for each word");
  const State state = to_state(predictor, bytes);
  const bool* flags = allowed.data();
  const auto best =
      run_released([&] { return predictor.top_words(state, k, [&](Word word) { return flags[word]; }); });
  py::list pairs;
  for (const ScoredWord& found : best) pairs.append(py::make_tuple(found.word, found.log_prob));
  return pairs;
}

std::vector<Word> generate_words(const Predictor& predictor, std::string_view bytes, Index max_words,
                                 double temperature, Word banned, std::uint64_t seed) {
  const State state = to_state(predictor, bytes);
  return run_released([&] { return generate(predictor, state, {max_words, temperature, banned, seed}); });
}

// It changes `numbering`, and a block takes milliseconds, so it keeps the GIL.
Array<Word> number_words(WordNumbering& numbering, std::string_view words) {
  const std::vector<Word> numbers = numbering.number(words);
  return Array<Word>(static_cast<Index>(numbers.size()), numbers.data());
}

}  // namespace

void register_inference(py::module_& module) {
  py::class_<Predictor>(module, "Predictor", py::module_local())
      .def(py::init<const Model&>(), "model"_a, py::keep_alive<1, 2>())
      .def("read", read_words, "words"_a)
      .def("advance", score_words, "state"_a, "words"_a)
      .def("word_log_probs", word_log_probs, "state"_a)
      .def("top_words", top_words, "state"_a, "k"_a, "allowed"_a.noconvert())
      .def("generate", generate_words, "state"_a, "max_words"_a, "temperature"_a, "banned"_a, "seed"_a);

  py::class_<WordNumbering>(module, "WordNumbering", py::module_local())
      .def(py::init<>())
      .def("__len__", &WordNumbering::size)
      .def("number", number_words, "words"_a)
      .def("spellings", [](const WordNumbering& numbering) { return py::bytes(numbering.spellings()); });
}

}  // namespace lightkern::bindings
