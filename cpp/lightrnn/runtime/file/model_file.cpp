#include "lightrnn/runtime/file/model_file.hpp"

#include <algorithm>

#include "lightrnn/runtime/file/model_content.hpp"
#include "lightrnn/runtime/file/weight_tensors.hpp"
#include "lightrnn/runtime/file/word_tensors.hpp"

namespace lightkern::lightrnn {
namespace {

Precision stored_precision(const StoredWeights& weights) {
  const auto has_integers = [](const StoredBlock& block) { return block.integers != nullptr; };
  return std::any_of(weights.blocks.begin(), weights.blocks.end(), has_integers) ? Precision::int8
                                                                                 : Precision::float32;
}

}  // namespace

Result<LanguageModel> read_model(const Bytes& bytes, const std::string& name, const LoadOptions& options) {
  Result<TensorFile> file = read_tensors(bytes, name);
  if (!file) return file.error();
  Result<ModelContent> content = read_content(file->metadata, name);
  if (!content) return content.error();

  // Each step finds its tensors before it allocates, so a false shape costs no memory.
  const Shape& shape = content->shape;
  const bool compact = file->version == kCompactFormat;
  NamedTensors tensors(std::move(file->tensors));
  Result<StoredWeights> weights = take_weights(tensors, shape, compact);
  if (!weights) return invalid_model(name, weights.error());
  Result<WordTable> table = take_table(tensors, shape, compact);
  if (!table) return invalid_model(name, table.error());
  const Precision precision = options.precision.value_or(stored_precision(*weights));
  if (options.has_room && !options.has_room(model_bytes(shape, precision))) {
    return Error{"the model in " + name + " needs more memory than this program allows it"};
  }
  Result<Vocabulary> vocabulary = take_vocabulary(tensors, shape.n_words, compact);
  if (!vocabulary) return invalid_model(name, vocabulary.error());
  Result<std::shared_ptr<const Speller>> speller = take_speller(tensors);
  if (!speller) return invalid_model(name, speller.error());
  Result<std::shared_ptr<const Mixing>> mixing = take_mixing(tensors);
  if (!mixing) return invalid_model(name, mixing.error());
  if (const auto error = tensors.check_none_left()) return invalid_model(name, *error);

  return LanguageModel{
      std::make_shared<const Model>(shape, std::move(*weights), std::move(*table), precision),
      std::make_shared<const Vocabulary>(std::move(*vocabulary)),
      content->tokenizer,
      std::move(content->arguments),
      std::move(content->history),
      *speller,
      *mixing};
}

Result<std::vector<std::uint8_t>> write_model(const LanguageModel& model, const SaveOptions& options) {
  if (options.compact && !model.vocabulary->trie().has_proportionate_text()) {
    return Error{"these words share too many letters for a compact file: save a plain one"};
  }
  Result<std::string> content = write_content(model);
  if (!content) return content.error();
  const Model& network = *model.network;
  std::vector<Tensor> tensors;
  add_weights(tensors, network, options.precision, options.compact);
  add_table(tensors, network.table(), network.shape(), options.compact);
  add_vocabulary(tensors, *model.vocabulary, options.compact);
  if (model.speller) add_speller(tensors, *model.speller);
  if (model.mixing) add_mixing(tensors, *model.mixing);
  return write_tensors(tensors, *content, options.compact ? kCompactFormat : kPlainFormat);
}

}  // namespace lightkern::lightrnn
