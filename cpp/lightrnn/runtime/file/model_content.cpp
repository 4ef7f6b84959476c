#include "lightrnn/runtime/file/model_content.hpp"

#include <algorithm>
#include <limits>

#include "lightrnn/runtime/file/json.hpp"

namespace lightkern::lightrnn {
namespace {

template <class Owner, class Value>
struct Key {
  const char* name;
  Value Owner::* field;
};

constexpr Key<Shape, Index> kShapeSizes[] = {{"n_words", &Shape::n_words},
                                             {"n_rows", &Shape::n_rows},
                                             {"n_columns", &Shape::n_columns},
                                             {"n_dedicated", &Shape::n_dedicated},
                                             {"embedding_size", &Shape::embedding_size},
                                             {"hidden_size", &Shape::hidden_size},
                                             {"n_layers", &Shape::n_layers}};
constexpr Key<Shape, bool> kShapeSwitches[] = {{"tied", &Shape::tied}, {"word_bias", &Shape::word_bias}};
constexpr Key<Tokenizer, bool> kTokenizerSwitches[] = {{"lowercase", &Tokenizer::lowercase},
                                                       {"split_sentences", &Tokenizer::split_sentences},
                                                       {"keep_blank_lines", &Tokenizer::keep_blank_lines}};
constexpr TextRules kRulesIfUnstated = TextRules::kListedMarks, kNewestRules = TextRules::kUnicode;

// `value` is missing, or is not what `wanted` describes.
Error bad_value(const char* name, const Json* value, const char* wanted) {
  if (value == nullptr) return {"it lacks " + shown(name)};
  return {std::string(name) + " must be " + wanted + ", not " + shown(json_text(*value))};
}

// Such a key might change what the others mean, so it cannot be passed over.
std::optional<Error> check_no_other_keys(const char* name, const Json& found, const Json& known) {
  for (const auto& [key, value] : *found.get_ptr<const Json::object_t*>()) {
    if (member(&known, key) == nullptr)
      return Error{std::string("its ") + name + " has the unknown key " + shown(key)};
  }
  return std::nullopt;
}

template <class Owner>
std::optional<Error> read_switch(const Json* object, const Key<Owner, bool>& key, Owner& owner) {
  const Json* value = member(object, key.name);
  if (value == nullptr || !value->is_boolean()) return bad_value(key.name, value, "true or false");
  owner.*key.field = *value->get_ptr<const bool*>();
  return std::nullopt;
}

Json shape_as_json(const Shape& shape) {
  Json object;
  for (const auto& key : kShapeSizes) object[key.name] = shape.*key.field;
  for (const auto& key : kShapeSwitches) object[key.name] = shape.*key.field;
  return object;
}

Result<Shape> read_shape(const Json* object) {
  if (object == nullptr || !object->is_object()) return bad_value("shape", object, "an object");
  Shape shape;
  for (const auto& key : kShapeSizes) {
    const Json* value = member(object, key.name);
    const std::optional<std::uint64_t> size = as_count(value);
    if (!size || *size > std::numeric_limits<std::int32_t>::max()) {
      return bad_value(key.name, value, "an integer from 0 to 2,147,483,647");
    }
    shape.*key.field = static_cast<Index>(*size);
  }
  for (const auto& key : kShapeSwitches) {
    if (auto error = read_switch(object, key, shape)) return *error;
  }
  if (auto error = check_no_other_keys("shape", *object, shape_as_json(shape))) return *error;
  if (const char* fault = shape_fault(shape)) return Error{fault};
  return shape;
}

Json tokenizer_as_json(const Tokenizer& tokenizer) {
  Json object;
  object["kind"] = std::string(tokenizer_kind_name(tokenizer.kind));
  for (const auto& key : kTokenizerSwitches) object[key.name] = tokenizer.*key.field;
  object["rules"] = static_cast<int>(tokenizer.rules);
  return object;
}

Result<TextRules> read_rules(const Json* value) {
  if (value == nullptr) return kRulesIfUnstated;
  const std::uint64_t number = as_count(value).value_or(0);
  if (number == 0) return bad_value("rules", value, "a positive integer");
  if (number > static_cast<std::uint64_t>(kNewestRules)) {
    return Error{"its text rules are newer than those that this lightkern knows: upgrade lightkern"};
  }
  return static_cast<TextRules>(number);
}

Result<Tokenizer> read_tokenizer(const Json* object) {
  if (object == nullptr || !object->is_object()) return bad_value("tokenizer", object, "an object");
  Tokenizer tokenizer;
  const Json* name = member(object, "kind");
  const auto kind = as_string(name) != nullptr ? tokenizer_kind_named(*as_string(name)) : std::nullopt;
  if (!kind) return bad_value("kind", name, "whitespace, punctuation, words or char");
  tokenizer.kind = *kind;
  for (const auto& key : kTokenizerSwitches) {
    if (auto error = read_switch(object, key, tokenizer)) return *error;
  }
  Result<TextRules> rules = read_rules(member(object, "rules"));
  if (!rules) return rules.error();
  tokenizer.rules = *rules;
  if (auto error = check_no_other_keys("tokenizer", *object, tokenizer_as_json(tokenizer))) return *error;
  return tokenizer;
}

bool is_flat(const Json& object, const Json* except) {
  return std::all_of(object.begin(), object.end(),
                     [&](const Json& value) { return &value == except || value.is_primitive(); });
}

std::optional<Error> check_amount(const char* name, const Json* value) {
  if (value != nullptr && value->is_number() && value->get<double>() >= 0) return std::nullopt;
  return bad_value(name, value, "a finite number of at least 0");
}

std::optional<Error> check_record(const Json& record) {
  const Json* settings = member(&record, "settings");
  if (as_string(member(&record, "event")) == nullptr || (settings != nullptr && !settings->is_object())) {
    return Error{"a record of its history has a wrong event or settings"};
  }
  if (!is_flat(record, settings) || (settings != nullptr && !is_flat(*settings, nullptr))) {
    return Error{"a record of its history holds a nested value"};
  }
  for (const char* name : {"epoch", "seconds"}) {
    if (auto error = check_amount(name, member(&record, name))) return error;
  }
  for (const char* name : {"train_perplexity", "valid_perplexity"}) {
    const Json* value = member(&record, name);
    if (value == nullptr || value->is_null()) continue;
    if (auto error = check_amount(name, value)) return error;
  }
  return std::nullopt;
}

std::optional<Error> check_records(const Json* history) {
  const auto is_record = [](const Json& item) { return item.is_object(); };
  if (history == nullptr || !history->is_array() ||
      !std::all_of(history->begin(), history->end(), is_record)) {
    return Error{"its history must be a list of records"};
  }
  for (const Json& record : *history) {
    if (auto error = check_record(record)) return error;
  }
  return std::nullopt;
}

Result<ModelContent> content_of_model(const Json* content) {
  const Json *kind = member(content, "kind"), *arguments = member(content, "arguments");
  const Json* history = member(content, "history");
  if (as_string(kind) == nullptr || *as_string(kind) != "model") return bad_value("kind", kind, "\"model\"");
  Result<Shape> shape = read_shape(member(content, "shape"));
  if (!shape) return shape.error();
  Result<Tokenizer> tokenizer = read_tokenizer(member(content, "tokenizer"));
  if (!tokenizer) return tokenizer.error();
  if (arguments == nullptr || !arguments->is_object()) return bad_value("arguments", arguments, "an object");
  if (auto error = check_records(history)) return *error;
  return ModelContent{*shape, *tokenizer, json_text(*arguments), json_text(*history)};
}

}  // namespace

Result<ModelContent> read_content(std::string_view metadata, const std::string& name) {
  const std::optional<Json> parsed = parse_json(metadata);
  const Json* content = parsed ? member(&*parsed, "content") : nullptr;
  if (const std::string* kind = as_string(member(content, "kind"));
      kind != nullptr && *kind == "checkpoint") {
    return Error{name + " is a training checkpoint, not a model: resume training from it"};
  }
  if (const std::string* kind = as_string(member(content, "kind")); kind != nullptr && *kind == "memory") {
    return Error{name + " is a memory, not a model: load it as one, beside its model"};
  }
  Result<ModelContent> model = content_of_model(content);
  if (!model) return invalid_model(name, model.error());
  return model;
}

Result<std::string> write_content(const LanguageModel& model) {
  std::optional<Json> arguments = parse_json(model.arguments), history = parse_json(model.history);
  if (!arguments || !history) return Error{"the model's arguments or its history are not valid JSON"};
  Json content;
  content["kind"] = "model";
  content["shape"] = shape_as_json(model.network->shape());
  content["tokenizer"] = tokenizer_as_json(model.tokenizer);
  // The first release refuses this key, and can read a file without it.
  if (model.tokenizer.rules == kRulesIfUnstated)
    content["tokenizer"].get_ptr<Json::object_t*>()->erase("rules");
  content["arguments"] = std::move(*arguments);
  content["history"] = std::move(*history);
  return json_text(content);
}

std::optional<Error> check_history(std::string_view history) {
  const std::optional<Json> records = parse_json(history);
  return check_records(records ? &*records : nullptr);
}

Error invalid_model(const std::string& name, const Error& cause) {
  return {name + " is not a valid lightkern model: " + cause.message};
}

}  // namespace lightkern::lightrnn
