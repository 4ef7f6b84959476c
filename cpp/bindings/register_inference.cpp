#include <pybind11/stl.h>

#include <cstring>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "lightrnn/generation.hpp"
#include "lightrnn/line_scores.hpp"
#include "lightrnn/word_numbering.hpp"

namespace lightkern::bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

// A state crosses as bytes, which are immutable, hashable and pickle: its floats, then its symbol.
py::bytes to_bytes(const State& state) {
  std::string bytes(reinterpret_cast<const char*>(state.lstm.data()), state.lstm.size() * sizeof(float));
  return bytes.append(reinterpret_cast<const char*>(&state.unread), sizeof(Symbol));
}

State to_state(const Predictor& predictor, std::string_view bytes) {
  State state{Matrix<float>(1, predictor.model().state_size())};
  const std::size_t lstm_bytes = state.lstm.size() * sizeof(float);
  require(bytes.size() == lstm_bytes + sizeof(Symbol), "the state belongs to another model");
  std::memcpy(state.lstm.data(), bytes.data(), lstm_bytes);
  std::memcpy(&state.unread, bytes.data() + lstm_bytes, sizeof(Symbol));
  return state;
}

py::bytes read_words(const Predictor& predictor, const std::vector<Word>& words) {
  State state = predictor.start();
  run_released([&] {
    for (const Word word : words) state = predictor.read(std::move(state), word);
  });
  return to_bytes(state);
}

Forecast make_forecast(const Predictor& predictor, std::string_view bytes) {
  return run_released([&] { return predictor.forecast(to_state(predictor, bytes)); });
}

py::tuple score_word(const Predictor& predictor, const Forecast& forecast, Word word) {
  const Model& model = predictor.model();
  require(forecast.lstm.size() == model.state_size() &&
              forecast.row_log_probs.size() == model.shape().n_rows &&
              forecast.recurrent_gates.rows() == model.shape().n_layers,
          "the forecast belongs to another model");
  const auto [log_prob, state] = run_released([&] { return predictor.score(forecast, word); });
  return py::make_tuple(log_prob, to_bytes(state));
}

Array<double> score_text(const Predictor& predictor, const Array<Word>& words, int n_threads) {
  const Text text{words.data(), vector_view(words).size()};
  Array<double> log_probs(text.size);
  double* out = log_probs.mutable_data();
  run_released([&] { score_lines(predictor.model(), text, n_threads, out); });
  return log_probs;
}

Array<double> word_log_probs(const Predictor& predictor, std::string_view bytes) {
  const Forecast forecast = make_forecast(predictor, bytes);
  const Vector<double> log_probs = run_released([&] { return predictor.word_log_probs(forecast); });
  return Array<double>(log_probs.size(), log_probs.data());
}

py::list top_words(const Predictor& predictor, std::string_view bytes, Index k, const Array<bool>& allowed) {
  require(allowed.size() == predictor.model().shape().n_words, "`allowed` needs one flag for each word");
  const Forecast forecast = make_forecast(predictor, bytes);
  const bool* flags = allowed.data();
  const auto best =
      run_released([&] { return predictor.top_words(forecast, k, [&](Word word) { return flags[word]; }); });
  py::list pairs;
  for (const ScoredWord& found : best) pairs.append(py::make_tuple(found.word, found.log_prob));
  return pairs;
}

std::vector<Word> generate_words(const Predictor& predictor, std::string_view bytes, Index max_words,
                                 double temperature, Word banned, std::uint64_t seed) {
  return run_released([&] {
    return generate(predictor, to_state(predictor, bytes), {max_words, temperature, banned, seed});
  });
}

// It changes `numbering`, and a block takes milliseconds, so it keeps the GIL.
template <auto Method>
Array<Word> number_words(WordNumbering& numbering, std::string_view words) {
  const std::vector<Word> numbers = (numbering.*Method)(words);
  return Array<Word>(static_cast<Index>(numbers.size()), numbers.data());
}

}  // namespace

void register_inference(py::module_& module) {
  const py::class_<Forecast> opaque(module, "Forecast", py::module_local());

  py::class_<Predictor>(module, "Predictor", py::module_local())
      .def(py::init<const Model&>(), "model"_a, py::keep_alive<1, 2>())
      .def("read", read_words, "words"_a)
      .def("forecast", make_forecast, "state"_a)
      .def("score", score_word, "forecast"_a, "word"_a)
      .def("score_lines", score_text, "words"_a.noconvert(), "n_threads"_a)
      .def("word_log_probs", word_log_probs, "state"_a)
      .def("top_words", top_words, "state"_a, "k"_a, "allowed"_a.noconvert())
      .def("generate", generate_words, "state"_a, "max_words"_a, "temperature"_a, "banned"_a, "seed"_a);

  py::class_<WordNumbering>(module, "WordNumbering", py::module_local())
      .def(py::init<>())
      .def("__len__", &WordNumbering::size)
      .def("number", number_words<&WordNumbering::number>, "words"_a)
      .def("number_text", number_words<&WordNumbering::number_text>, "text"_a)
      .def("spellings", [](const WordNumbering& numbering) { return py::bytes(numbering.spellings()); });
}

}  // namespace lightkern::bindings
