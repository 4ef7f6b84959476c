#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include <cstring>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/results.hpp"
#include "bindings/runtime.hpp"
#include "lightrnn/runtime/file/model_file.hpp"
#include "lightrnn/runtime/file/word_tensors.hpp"
#include "lightrnn/runtime/scorer.hpp"
#include "lightrnn/runtime/search/generation.hpp"
#include "lightrnn/runtime/search/suggestions.hpp"

namespace lightkern::bindings {
namespace runtime_bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

// A state crosses as bytes, which are immutable, hashable and pickle: first its floats and its symbol, and
// then its recent words, which the first release's states lack.
using StateBytes = std::pair<std::string_view, std::string_view>;

py::tuple to_bytes(const State& state) {
  std::string values(reinterpret_cast<const char*>(state.lstm.data()), state.lstm.size() * sizeof(float));
  values.append(reinterpret_cast<const char*>(&state.unread), sizeof(Symbol));
  return py::make_tuple(py::bytes(values), py::bytes(reinterpret_cast<const char*>(state.recent.keys.data()),
                                                     sizeof state.recent.keys));
}

State to_state(const LanguageModel& model, const StateBytes& bytes) {
  const auto [values, recent] = bytes;
  State state{Matrix<float>(1, model.network->state_size())};
  const std::size_t lstm_bytes = state.lstm.size() * sizeof(float);
  require(values.size() == lstm_bytes + sizeof(Symbol), "the state belongs to another model");
  std::memcpy(state.lstm.data(), values.data(), lstm_bytes);
  std::memcpy(&state.unread, values.data() + lstm_bytes, sizeof(Symbol));
  if (recent.size() == sizeof state.recent.keys)
    std::memcpy(state.recent.keys.data(), recent.data(), recent.size());
  return state;
}

std::shared_ptr<const Memory> memory_to_read(const SharedMemory* memory) {
  return memory != nullptr ? memory->to_read() : nullptr;
}

// A scorer, with a hold on its memory. One that adapts is given a memory that no other thread has.
class HeldScorer {
 public:
  HeldScorer(const LanguageModel& model, std::optional<double> unknown_penalty, SharedMemory* memory,
             bool adapts = false)
      : held_(adapts ? nullptr : memory_to_read(memory)),
        scorer_(adapts && memory != nullptr ? Scorer(model, unknown_penalty).adapting(memory->to_change())
                                            : Scorer(model, unknown_penalty, held_.get())) {}

  const Scorer* operator->() const { return &scorer_; }

 private:
  std::shared_ptr<const Memory> held_;
  Scorer scorer_;
};

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<Index>(values.size()), values.data());
}

Vocabulary make_vocabulary(std::string_view text) {
  return value_of(run_released([&] { return Vocabulary::from_text(text); }));
}

py::bytes vocabulary_bytes(const Vocabulary& vocabulary) {
  return run_released([&] { return vocabulary.to_text(); });
}

Array<Word> word_ids(const Vocabulary& vocabulary, const py::iterable& spellings) {
  std::vector<Word> words;
  for (const py::handle spelling : spellings) {
    words.push_back(vocabulary.find_or_unknown(utf8_of(spelling)));
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  return to_array(words);
}

Array<Word> ids_of_spellings(const Vocabulary& vocabulary, std::string_view spellings) {
  return to_array(run_released([&] {
    std::vector<Word> words;
    for_each_spelling(spellings,
                      [&](std::string_view word) { words.push_back(vocabulary.find_or_unknown(word)); });
    return words;
  }));
}

// A vocabulary travels as a file of its trie's tensors, which opens without sorting the words again.
// Nothing if such a file would be refused.
std::optional<py::bytes> trie_bytes(const Vocabulary& vocabulary) {
  if (!vocabulary.trie().has_proportionate_text()) return std::nullopt;
  return python_bytes(run_released([&] {
    std::vector<Tensor> tensors;
    add_vocabulary(tensors, vocabulary, /*compact=*/true);
    return write_tensors(tensors, "{}", kCompactFormat);
  }));
}

Vocabulary vocabulary_from_trie(std::string_view data, Index n_words) {
  return value_of(run_released([&]() -> Result<Vocabulary> {
    const Bytes bytes = Bytes::borrowing(data.data(), data.size()).copy();
    Result<TensorFile> file = read_tensors(bytes, "the pickle's vocabulary", "vocabulary");
    if (!file) return file.error();
    NamedTensors tensors(std::move(file->tensors));
    return take_vocabulary(tensors, n_words, /*compact=*/true);
  }));
}

// Python owns the parts, and keeps them alive for the model.
template <class T>
std::shared_ptr<const T> lent(const T& part) {
  return {std::shared_ptr<const T>(), &part};
}

LanguageModel make_model(const Model& network, const Vocabulary& vocabulary, const Tokenizer& tokenizer,
                         std::string history, bool int8, const Speller* speller,
                         const std::optional<MixingWeights>& mixing) {
  require(vocabulary.size() == network.shape().n_words, "the vocabulary has another size than the network");
  LanguageModel model{lent(network), lent(vocabulary), tokenizer, "{}", std::move(history)};
  if (speller != nullptr) model.speller = lent(*speller);
  if (mixing) model.mixing = std::make_shared<const Mixing>(Mixing{*mixing});
  if (int8) {
    model.network = run_released([&] {
      return std::make_shared<const Model>(network.shape(), network.stored_weights(), network.table(),
                                           Precision::int8);
    });
  }
  return model;
}

LanguageModel model_from_bytes(std::string_view data, py::handle name, bool int8,
                               const std::function<void(std::uint64_t)>& require_room) {
  const std::string shown_name = utf8_of(name);
  const LoadOptions options{int8 ? Precision::int8 : Precision::float32, [&](std::uint64_t n_bytes) {
                              require_room(n_bytes);
                              return true;
                            }};
  return value_of(run_released(
      [&] { return read_model(Bytes::borrowing(data.data(), data.size()).copy(), shown_name, options); }));
}

py::bytes model_bytes(LanguageModel model, std::string arguments, bool int8, bool compact) {
  model.arguments = std::move(arguments);
  const SaveOptions options{int8 ? Precision::int8 : Precision::float32, compact};
  return python_bytes(value_of(run_released([&] { return write_model(model, options); })));
}

py::dict sizes(const LanguageModel& model) {
  const Shape& shape = model.network->shape();
  return py::dict("n_words"_a = shape.n_words, "n_rows"_a = shape.n_rows, "n_columns"_a = shape.n_columns,
                  "n_dedicated"_a = shape.n_dedicated, "embedding_size"_a = shape.embedding_size,
                  "hidden_size"_a = shape.hidden_size, "n_layers"_a = shape.n_layers, "tied"_a = shape.tied,
                  "word_bias"_a = shape.word_bias);
}

Array<Word> whole_table(const LanguageModel& model) {
  const Shape& shape = model.network->shape();
  const WordTable& table = model.network->table();
  Array<Word> cells({shape.n_rows, shape.n_columns});
  auto view = mutable_matrix_view(cells);
  view.setConstant(kEmpty);
  for (Word word = 0; word < shape.n_words; ++word) view(table.row(word), table.column(word)) = word;
  return cells;
}

WordScores score_words(const LanguageModel& model, const py::sequence& given, bool bos, bool eos,
                       std::optional<double> unknown_penalty, SharedMemory* memory, bool adapts,
                       int n_threads) {
  const HeldScorer scorer(model, unknown_penalty, memory, adapts);
  std::vector<Sentence> sentences;
  for (const py::handle sentence : given) sentences.emplace_back(sentence);
  return run_released([&] {
    std::vector<Words> words;
    words.reserve(sentences.size());
    for (const Sentence& sentence : sentences) words.push_back(sentence.words(model.tokenizer));
    return scorer->score_words(words, {bos, eos}, n_threads);
  });
}

py::list scored_words(const WordScores& scores) {
  py::list words;
  for (std::size_t index = 0; index < scores.words.size(); ++index)
    words.append(python_text(scores.words[index]));
  return words;
}

py::dict evaluate(const LanguageModel& model, const SpelledCorpus& corpus, Context context,
                  SharedMemory* memory, bool adapts, int n_threads) {
  const HeldScorer scorer(model, std::nullopt, memory, adapts);
  const SpelledText text = corpus.text();
  const Evaluation result = run_released([&] { return scorer->evaluate(text, context, n_threads); });
  return py::dict("perplexity"_a = result.perplexity,
                  "perplexity_excluding_unknown"_a = result.perplexity_excluding_unknown,
                  "n_tokens"_a = result.n_tokens, "n_unknown"_a = result.n_unknown,
                  "bits_per_word"_a = result.bits_per_word);
}

py::tuple state_after(const LanguageModel& model, py::handle prefix, bool bos) {
  const Sentence sentence(prefix);
  return to_bytes(
      run_released([&] { return Scorer(model).state_after(sentence.words(model.tokenizer), bos); }));
}

Forecast forecast(const LanguageModel& model, const StateBytes& state) {
  return run_released([&] { return Scorer(model).forecast(to_state(model, state)); });
}

py::tuple advance(const LanguageModel& model, const Forecast& forecast, py::handle word,
                  std::optional<double> unknown_penalty, SharedMemory* memory) {
  const Shape& shape = model.network->shape();
  require(forecast.lstm.size() == shape.state_size() && forecast.row_log_probs.size() == shape.n_rows &&
              forecast.recurrent_gates.rows() == shape.n_layers,
          "the forecast belongs to another model");
  const std::string spelling = utf8_of(word);
  const HeldScorer scorer(model, unknown_penalty, memory);
  const Step step = run_released([&] { return scorer->advance(forecast, spelling); });
  return py::make_tuple(step.log10, to_bytes(step.next));
}

Array<double> word_log_probs(const LanguageModel& model, const StateBytes& state, SharedMemory* memory) {
  const HeldScorer scorer(model, std::nullopt, memory);
  const Vector<double> log_probs =
      run_released([&] { return scorer->word_log_probs(to_state(model, state)); });
  return Array<double>(log_probs.size(), log_probs.data());
}

py::list best_words(const LanguageModel& model, const StateBytes& state, Index k, py::handle starts_with,
                    bool skip_marks, int max_typos, bool ignore_case, const SharedMemory* memory) {
  const std::string letters = utf8_of(starts_with);
  const Query query{k, letters, skip_marks, {max_typos, ignore_case}};
  const std::shared_ptr<const Memory> held = memory_to_read(memory);
  const auto best =
      run_released([&] { return predict_next(model, to_state(model, state), query, held.get()); });
  py::list pairs;
  for (const Suggestion& found : best) pairs.append(py::make_tuple(found.word, found.probability));
  return pairs;
}

std::string sampled_line(const LanguageModel& model, const StateBytes& state, Index max_words,
                         double temperature, bool skip_unknown, std::uint64_t seed) {
  return run_released(
      [&] { return generate(model, to_state(model, state), {max_words, temperature, skip_unknown, seed}); });
}

double spelling_log10(const LanguageModel& model, py::handle letters, bool is_finished) {
  require(model.speller != nullptr, "the model has no speller");
  const std::string text = utf8_of(letters);
  return run_released([&] { return model.speller->log_prob(*model.vocabulary, text, is_finished); }) /
         std::log(10.0);
}

std::optional<MixingWeights> fitted_mixing(const LanguageModel& model) {
  if (!model.mixing) return std::nullopt;
  return model.mixing->weights;
}

void define_classes(py::module_& module) {
  const py::class_<Forecast> opaque(module, "Forecast", py::module_local());

  py::class_<Vocabulary>(module, "Vocabulary", py::module_local())
      .def(py::init(&make_vocabulary), "text"_a)
      .def("__len__", &Vocabulary::size)
      .def("to_bytes", vocabulary_bytes)
      .def("to_trie", trie_bytes)
      .def_static("from_trie", vocabulary_from_trie, "data"_a, "n_words"_a)
      .def("ids", word_ids, "spellings"_a)
      .def("ids_of_spellings", ids_of_spellings, "spellings"_a)
      .def("spelling", &Vocabulary::spelling, "word"_a)
      .def(
          "known_start",
          [](const Vocabulary& self, py::handle letters) { return self.known_start(utf8_of(letters)); },
          "letters"_a);

  py::class_<WordScores>(module, "WordScores", py::module_local())
      .def_property_readonly("words", scored_words)
      .def_property_readonly("log10", [](const WordScores& self) { return to_array(self.log10); })
      .def_readonly("is_unknown", &WordScores::is_unknown)
      .def_readonly("lengths", &WordScores::lengths)
      .def("totals", [](const WordScores& self) { return to_array(self.totals()); });

  py::class_<LanguageModel>(module, "LanguageModel", py::module_local())
      .def(py::init(&make_model), "network"_a, "vocabulary"_a, "tokenizer"_a, "history"_a, "int8"_a,
           "speller"_a, "mixing"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 7>())
      .def_property_readonly("speller", [](const LanguageModel& self) { return self.speller.get(); })
      .def_property_readonly("has_speller", [](const LanguageModel& self) { return self.speller != nullptr; })
      .def_property_readonly("mixing", fitted_mixing)
      .def("spelling_log10", spelling_log10, "letters"_a, "finished"_a)
      .def_property_readonly("network", [](const LanguageModel& self) { return self.network.get(); })
      .def_property_readonly("vocabulary", [](const LanguageModel& self) { return self.vocabulary.get(); })
      .def_readonly("tokenizer", &LanguageModel::tokenizer)
      .def_readonly("arguments", &LanguageModel::arguments)
      .def_readonly("history", &LanguageModel::history)
      .def_property_readonly(
          "is_int8", [](const LanguageModel& self) { return self.network->precision() == Precision::int8; })
      .def_property_readonly("shape", sizes)
      .def("weights", [](const LanguageModel& self) { return to_array(self.network->float_weights()); })
      .def("table", whole_table)
      .def("to_bytes", model_bytes, "arguments"_a, "int8"_a, "compact"_a)
      .def("score_words", score_words, "sentences"_a, "bos"_a, "eos"_a, "unknown_penalty"_a, "memory"_a,
           "adapt"_a, "n_threads"_a)
      .def("evaluate", evaluate, "corpus"_a, "context"_a, "memory"_a, "adapt"_a, "n_threads"_a)
      .def("state_after", state_after, "prefix"_a, "bos"_a)
      .def("forecast", forecast, "state"_a)
      .def("advance", advance, "forecast"_a, "word"_a, "unknown_penalty"_a, "memory"_a)
      .def("word_log_probs", word_log_probs, "state"_a, "memory"_a)
      .def("predict_next", best_words, "state"_a, "k"_a, "starts_with"_a, "skip_marks"_a, "max_typos"_a,
           "ignore_case"_a, "memory"_a)
      .def("generate", sampled_line, "state"_a, "max_words"_a, "temperature"_a, "skip_unknown"_a, "seed"_a);

  module.def("read_model", model_from_bytes, "data"_a, "name"_a, "int8"_a, "require_room"_a);
  module.attr("MOST_TYPOS") = kMostTypos;
  module.attr("DEFAULT_UNKNOWN_PENALTY") = kDefaultUnknownPenalty;
}

}  // namespace
}  // namespace runtime_bindings

void register_runtime(py::module_& module) {
  runtime_bindings::define_classes(module);
  register_adaptation(module);
  register_tensor_files(module);
}

}  // namespace lightkern::bindings
