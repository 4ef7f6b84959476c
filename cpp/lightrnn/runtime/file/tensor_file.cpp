#include "lightrnn/runtime/file/tensor_file.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "lightrnn/runtime/file/json.hpp"
#include "lightrnn/runtime/file/sha256.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr std::uint64_t kMostHeaderBytes = 100'000'000;  // the limit of safetensors itself
constexpr std::size_t kMostDimensions = 32;
constexpr std::size_t kCacheLineBytes = 64;
constexpr std::string_view kBlankChecksum =
    "0000000000000000000000000000000000000000000000000000000000000000";
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kOwnKey = "lightkern";

struct Header {
  std::size_t end;
  Json entries;  // one for each tensor, and the metadata
  std::string metadata, checksum;
  int version;
};

// Zero for a type that lightkern never stores.
std::size_t element_bytes(std::string_view type) {
  if (type == "U8" || type == "I8") return 1;
  if (type == "U16" || type == "I16" || type == "F16") return 2;
  if (type == "U32" || type == "I32" || type == "F32") return 4;
  return type == "U64" || type == "I64" || type == "F64" ? 8 : 0;
}

bool is_checksum(const std::string* digits) {
  return digits != nullptr && digits->size() == kBlankChecksum.size() &&
         digits->find_first_not_of("0123456789abcdef") == std::string::npos;
}

Result<Header> read_header(const Bytes& start, const std::string& name, const std::string& kind) {
  Result<std::size_t> end = header_end(start, name, kind);
  if (!end) return end.error();
  if (start.size < *end) return Error{name + " is cut short, or is not a lightkern " + kind + " file"};
  const Error foreign{name + " is not a lightkern " + kind + " file, or is damaged"};
  std::optional<Json> entries = parse_json(start.text().substr(kLengthBytes, *end - kLengthBytes));
  if (!entries) return foreign;
  const std::string* text = as_string(member(member(&*entries, kMetadataKey), kOwnKey));
  if (text == nullptr) return foreign;
  const std::optional<Json> metadata = parse_json(*text);
  if (!metadata) return Error{name + " is not a valid lightkern " + kind + ": its metadata is damaged"};

  const std::uint64_t version = as_count(member(&*metadata, "version")).value_or(0);
  if (version > kNewestFormat) {
    return Error{name + " has format version " + std::to_string(version) + ", newer than the version " +
                 std::to_string(kNewestFormat) + " that this lightkern reads: upgrade lightkern"};
  }
  const std::string* checksum = as_string(member(&*metadata, "sha256"));
  const Json* content = member(&*metadata, "content");
  if (version == 0 || !is_checksum(checksum) || content == nullptr || !content->is_object()) return foreign;
  Header header{*end, {}, *text, *checksum, static_cast<int>(version)};
  header.entries = std::move(*entries);
  return header;
}

bool has_true_checksum(std::string_view file, const Header& header) {
  const std::size_t place = file.substr(0, header.end).find(header.checksum);
  return place != std::string_view::npos &&
         sha256({file.substr(0, place), kBlankChecksum, file.substr(place + kBlankChecksum.size())}) ==
             header.checksum;
}

std::optional<std::vector<std::uint64_t>> as_counts(const Json* list) {
  if (list == nullptr || !list->is_array() || list->size() > kMostDimensions) return std::nullopt;
  std::vector<std::uint64_t> counts;
  for (const Json& item : *list) {
    const std::optional<std::uint64_t> count = as_count(&item);
    if (!count) return std::nullopt;
    counts.push_back(*count);
  }
  return counts;
}

// It divides, as the product of a false shape could overflow.
bool shape_takes(const std::vector<std::uint64_t>& shape, std::size_t element_size, std::uint64_t n_bytes) {
  for (const std::uint64_t length : shape) {
    if (length == 0) return n_bytes == 0;
    if (n_bytes % length != 0) return false;
    n_bytes /= length;
  }
  return n_bytes == element_size;
}

std::optional<Tensor> locate_tensor(const std::string& name, const Json& entry, const Bytes& data) {
  const std::string* type = as_string(member(&entry, "dtype"));
  const auto shape = as_counts(member(&entry, "shape")), offsets = as_counts(member(&entry, "data_offsets"));
  if (type == nullptr || element_bytes(*type) == 0 || !shape || !offsets || offsets->size() != 2)
    return std::nullopt;
  const std::uint64_t first = offsets->front(), last = offsets->back();
  if (first > last || last > data.size || !shape_takes(*shape, element_bytes(*type), last - first))
    return std::nullopt;
  return Tensor{name, *type, *shape,
                data.slice(static_cast<std::size_t>(first), static_cast<std::size_t>(last - first))};
}

// Safetensors allows no gap and no overlap, so the tensors cannot claim more memory than the file has.
bool tensors_tile(const std::vector<Tensor>& tensors, const Bytes& data) {
  std::map<const std::uint8_t*, std::size_t> sizes;
  for (const Tensor& tensor : tensors) {
    if (tensor.bytes.size > 0 && !sizes.emplace(tensor.bytes.data, tensor.bytes.size).second) return false;
  }
  const std::uint8_t* next = data.data;
  for (const auto& [start, size] : sizes) {
    if (start != next) return false;
    next += size;
  }
  return next == data.data + data.size;
}

// Written in falling order of this, each tensor starts at a multiple of it, with no padding between them.
std::size_t natural_alignment(const Tensor& tensor) {
  std::size_t alignment = kCacheLineBytes;
  while (tensor.bytes.size % alignment != 0) alignment /= 2;
  return alignment;
}

std::string header_text(const std::vector<const Tensor*>& tensors, const std::string& metadata) {
  Json header;
  header[kMetadataKey][kOwnKey] = metadata;
  std::uint64_t offset = 0;
  for (const Tensor* tensor : tensors) {
    Json& entry = header[tensor->name];
    entry["dtype"] = tensor->type;
    entry["shape"] = tensor->shape;
    entry["data_offsets"] = std::vector<std::uint64_t>{offset, offset + tensor->bytes.size};
    offset += tensor->bytes.size;
  }
  std::string text = json_text(header);
  while ((kLengthBytes + text.size()) % kCacheLineBytes != 0) text.push_back(' ');
  return text;
}

}  // namespace

Result<std::size_t> header_end(const Bytes& start, const std::string& name, const std::string& kind) {
  std::uint64_t length = 0;
  if (start.size >= kLengthBytes) std::memcpy(&length, start.data, kLengthBytes);
  if (length == 0 || length > kMostHeaderBytes) return Error{name + " is not a lightkern " + kind + " file"};
  return kLengthBytes + static_cast<std::size_t>(length);
}

Result<std::string> read_metadata(const Bytes& start, const std::string& name, const std::string& kind) {
  Result<Header> header = read_header(start, name, kind);
  if (!header) return header.error();
  return std::move(header->metadata);
}

Result<TensorFile> read_tensors(const Bytes& file, const std::string& name, const std::string& kind) {
  Result<Header> header = read_header(file, name, kind);
  if (!header) return header.error();
  if (!has_true_checksum(file.text(), *header)) {
    return Error{name + " is damaged or cut short (its checksum differs): copy it again"};
  }
  const Bytes data = file.slice(header->end, file.size - header->end);
  std::vector<Tensor> tensors;
  for (const auto& [key, entry] : *header->entries.get_ptr<const Json::object_t*>()) {
    if (key == kMetadataKey) continue;
    std::optional<Tensor> tensor = locate_tensor(key, entry, data);
    if (!tensor)
      return Error{name + " is damaged: its tensor " + shown(key) + " has a wrong type, shape or place"};
    tensors.push_back(std::move(*tensor));
  }
  if (!tensors_tile(tensors, data)) return Error{name + " is damaged: its tensors overlap, or leave a gap"};
  // Neither another writer nor a caller's buffer need be aligned.
  for (Tensor& tensor : tensors) {
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.bytes.data);
    if (address % element_bytes(tensor.type) != 0) tensor.bytes = tensor.bytes.copy();
  }
  return TensorFile{header->version, std::move(header->metadata), std::move(tensors)};
}

std::vector<std::uint8_t> write_tensors(const std::vector<Tensor>& tensors, std::string_view content,
                                        int version) {
  std::vector<const Tensor*> ordered;
  for (std::size_t alignment = kCacheLineBytes; alignment > 0; alignment /= 2) {
    for (const Tensor& tensor : tensors) {
      if (natural_alignment(tensor) == alignment) ordered.push_back(&tensor);
    }
  }
  const std::string header =
      header_text(ordered, R"({"sha256":")" + std::string(kBlankChecksum) + R"(","version":)" +
                               std::to_string(version) + R"(,"content":)" + std::string(content) + "}");
  const std::uint64_t length = header.size();
  std::size_t size = kLengthBytes + header.size();
  for (const Tensor& tensor : tensors) size += tensor.bytes.size;

  std::vector<std::uint8_t> file(size);
  std::uint8_t* next = file.data();
  const auto append = [&](const Bytes& bytes) { next = std::copy_n(bytes.data, bytes.size, next); };
  append(Bytes::borrowing(&length, 1));
  append(Bytes::borrowing(header.data(), header.size()));
  for (const Tensor* tensor : ordered) append(tensor->bytes);
  const std::string checksum = sha256({Bytes::borrowing(file.data(), size).text()});
  std::copy(checksum.begin(), checksum.end(), &file[kLengthBytes + header.find(kBlankChecksum)]);
  return file;
}

}  // namespace lightkern::lightrnn
