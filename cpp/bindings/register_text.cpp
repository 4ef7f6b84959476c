#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/text.hpp"
#include "lightrnn/runtime/text/corpus_numbering.hpp"
#include "lightrnn/runtime/text/spellings.hpp"
#include "lightrnn/runtime/text/tokenizer.hpp"

namespace lightkern::bindings {
namespace text_bindings {
namespace {

using lightrnn::CorpusNumbering;
using lightrnn::TextRules;
using lightrnn::Tokenizer;
using lightrnn::Words;

Tokenizer make_tokenizer(std::string_view kind, bool lowercase, bool split_sentences, bool keep_blank_lines,
                         int rules) {
  const auto known_kind = lightrnn::tokenizer_kind_named(kind);
  if (!known_kind) throw py::value_error("there is no such kind of tokenizer");
  require(
      rules == static_cast<int>(TextRules::kListedMarks) || rules == static_cast<int>(TextRules::kUnicode),
      "there are no such text rules");
  return {*known_kind, lowercase, split_sentences, keep_blank_lines, static_cast<TextRules>(rules)};
}

py::list to_list(const Words& words) {
  py::list list;
  for (std::size_t i = 0; i < words.size(); ++i) list.append(python_text(words[i]));
  return list;
}

std::vector<std::string> to_strings(const py::iterable& tokens) {
  std::vector<std::string> strings;
  for (const py::handle token : tokens) strings.push_back(utf8_of(token));
  return strings;
}

Array<std::int32_t> to_array(const std::vector<std::int32_t>& numbers) {
  return Array<std::int32_t>(static_cast<Index>(numbers.size()), numbers.data());
}

py::list split(const Tokenizer& tokenizer, py::handle line) {
  Words words;
  tokenizer.split(utf8_of(line), words);
  return to_list(words);
}

py::list take_listed(const Tokenizer& tokenizer, const py::iterable& tokens) {
  const std::vector<std::string> strings = to_strings(tokens);
  Words words;
  tokenizer.take_listed({strings.begin(), strings.end()}, words);
  return to_list(words);
}

py::str normalize(const Tokenizer& tokenizer, py::handle text) {
  return python_text(tokenizer.normalize(utf8_of(text)));
}

py::str unfinished_word(const Tokenizer& tokenizer, py::handle line) {
  const std::string bytes = utf8_of(line);
  return python_text(std::string_view(bytes).substr(tokenizer.unfinished_word_start(bytes)));
}

// These change `numbering`, and a block takes milliseconds, so they keep the GIL.
void add(CorpusNumbering& numbering, const py::iterable& words) {
  for (const py::handle word : words) numbering.number(utf8_of(word));
}

Array<std::int32_t> read(CorpusNumbering& numbering, py::handle text) {
  return to_array(numbering.read(utf8_of(text)));
}

Array<std::int32_t> read_listed(CorpusNumbering& numbering, const py::iterable& tokens) {
  const std::vector<std::string> strings = to_strings(tokens);
  return to_array(numbering.read_listed({strings.begin(), strings.end()}));
}

// This may take seconds, so it lets go of the GIL: no other thread may have `numbering`.
Array<std::int32_t> numbers(CorpusNumbering& numbering, std::string_view spellings) {
  return to_array(run_released([&] {
    std::vector<std::int32_t> found;
    lightrnn::for_each_spelling(spellings,
                                [&](std::string_view word) { found.push_back(numbering.number(word)); });
    return found;
  }));
}

py::bytes all_spellings(const CorpusNumbering& numbering) {
  const Words& words = numbering.spellings();
  std::string spellings;
  for (std::size_t i = 0; i < words.size(); ++i) lightrnn::append_to_spellings(words[i], spellings);
  return spellings;
}

py::bytes take_spellings(std::string_view spellings, const Array<std::int64_t>& indexes) {
  const auto wanted = vector_view(indexes);
  return run_released([&] {
    const std::vector<std::string_view> words = lightrnn::split_spellings(spellings);
    std::string taken;
    for (Index i = 0; i < wanted.size(); ++i) {
      if (i % 65536 == 0) check_cancelled();
      require(0 <= wanted[i] && wanted[i] < static_cast<std::int64_t>(words.size()), "no such spelling");
      lightrnn::append_to_spellings(words[wanted[i]], taken);
    }
    return taken;
  });
}

}  // namespace
}  // namespace text_bindings

void register_text(py::module_& module) {
  using lightrnn::CorpusNumbering;
  using lightrnn::Tokenizer;
  using pybind11::literals::operator""_a;

  py::class_<Tokenizer>(module, "Tokenizer", py::module_local())
      .def(py::init(&text_bindings::make_tokenizer), "kind"_a, "lowercase"_a, "split_sentences"_a,
           "keep_blank_lines"_a, "rules"_a)
      .def_property_readonly("kind", [](const Tokenizer& self) { return tokenizer_kind_name(self.kind); })
      .def_readonly("lowercase", &Tokenizer::lowercase)
      .def_readonly("split_sentences", &Tokenizer::split_sentences)
      .def_readonly("keep_blank_lines", &Tokenizer::keep_blank_lines)
      .def_property_readonly("rules", [](const Tokenizer& self) { return static_cast<int>(self.rules); })
      .def("words", text_bindings::split, "line"_a)
      .def("listed_words", text_bindings::take_listed, "tokens"_a)
      .def("normalize", text_bindings::normalize, "text"_a)
      .def("unfinished_word", text_bindings::unfinished_word, "line"_a);

  py::class_<CorpusNumbering>(module, "CorpusNumbering", py::module_local())
      .def(py::init<const Tokenizer&>(), "tokenizer"_a)
      .def("__len__", [](const CorpusNumbering& self) { return self.spellings().size(); })
      .def("add", text_bindings::add, "words"_a)
      .def("read", text_bindings::read, "text"_a)
      .def("read_listed", text_bindings::read_listed, "tokens"_a)
      .def("numbers", text_bindings::numbers, "spellings"_a)
      .def("spellings", text_bindings::all_spellings);

  module.def("take_spellings", text_bindings::take_spellings, "spellings"_a, "indexes"_a.noconvert());
  module.attr("AFTER_SPELLING") = py::bytes(&lightrnn::kAfterSpelling, 1);
}

}  // namespace lightkern::bindings
