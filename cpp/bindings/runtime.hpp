// What the bindings of the language model and those of its memory share.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "bindings/network.hpp"
#include "bindings/text.hpp"
#include "lightrnn/runtime/memory/memory.hpp"
#include "lightrnn/runtime/text/spellings.hpp"

namespace lightkern::bindings {

// A line or a list of tokens, copied so that it can be split without the GIL.
class Sentence {
 public:
  explicit Sentence(py::handle sentence) : is_line_(py::isinstance<py::str>(sentence)) {
    if (is_line_) {
      pieces_.push_back(utf8_of(sentence));
    } else {
      for (const py::handle token : sentence) pieces_.push_back(utf8_of(token));
    }
  }

  lightrnn::Words words(const lightrnn::Tokenizer& tokenizer) const {
    check_cancelled();
    lightrnn::Words words;
    if (is_line_) {
      tokenizer.split(pieces_.front(), words);
    } else {
      tokenizer.take_listed({pieces_.begin(), pieces_.end()}, words);
    }
    return words;
  }

 private:
  bool is_line_;
  std::vector<std::string> pieces_;
};

// Holds the parts of a SpelledText.
class SpelledCorpus {
 public:
  SpelledCorpus(Array<lightrnn::Word> ids, std::string_view new_spellings,
                Array<std::int32_t> spelling_of_unknown)
      : ids_(std::move(ids)), spelling_of_unknown_(std::move(spelling_of_unknown)) {
    lightrnn::for_each_spelling(new_spellings,
                                [&](std::string_view word) { new_spellings_.push_back(word); });
    const auto indexes = vector_view(spelling_of_unknown_).array();
    const auto n_spellings = static_cast<std::int32_t>(new_spellings_.size());
    require((vector_view(ids_).array() == lightrnn::kUnknownWord).count() <= indexes.size() &&
                (indexes >= lightrnn::SpelledText::kLiteral && indexes < n_spellings).all(),
            "each unknown word needs its spelling");
  }

  lightrnn::SpelledText text() const { return {text_of(ids_), &new_spellings_, spelling_of_unknown_.data()}; }

 private:
  Array<lightrnn::Word> ids_;
  Array<std::int32_t> spelling_of_unknown_;
  lightrnn::Words new_spellings_;
};

// A memory that Python's threads share without a lock. Both methods need the GIL: a reader takes the present
// memory away with it, and a writer that finds it taken goes on with a copy.
class SharedMemory {
 public:
  explicit SharedMemory(lightrnn::Memory memory)
      : memory_(std::make_shared<lightrnn::Memory>(std::move(memory))) {}

  std::shared_ptr<const lightrnn::Memory> to_read() const { return memory_; }

  lightrnn::Memory& to_change() {
    if (memory_.use_count() > 1) memory_ = std::make_shared<lightrnn::Memory>(*memory_);
    return *memory_;
  }

 private:
  std::shared_ptr<lightrnn::Memory> memory_;
};

}  // namespace lightkern::bindings
