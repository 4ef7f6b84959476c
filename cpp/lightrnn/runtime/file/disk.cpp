#include "lightrnn/runtime/file/disk.hpp"

// Python's module opens its own files, so the core still builds where these calls are missing.
#if __has_include(<sys/mman.h>)

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace lightkern::lightrnn {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (is_open()) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

// The error of the call that has just failed.
Error refusal(const char* verb, const std::string& path) {
  const int code = errno;
  return {std::string("cannot ") + verb + " " + path + ": " + std::strerror(code), code};
}

Result<Bytes> map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.is_open() || fstat(file.number(), &status) != 0) return refusal("read", path);
  if (S_ISDIR(status.st_mode)) return Error{path + " is a folder, not a lightkern file", EISDIR};
  if (!S_ISREG(status.st_mode)) {
    return Error{"cannot map " + path + ": it is not a regular file; read it, and open its bytes"};
  }
  if (status.st_size == 0) return Bytes{};
  if (static_cast<std::uint64_t>(status.st_size) > PTRDIFF_MAX)
    return Error{path + " is too large to map", EFBIG};
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) return refusal("map", path);
  const std::shared_ptr<void> mapping(start, [size](void* address) { munmap(address, size); });
  return Bytes{static_cast<const std::uint8_t*>(start), size, mapping};
}

// The pages leave the process, and each comes back from the file if it is used again.
void release_pages(const Bytes& mapping) {
  madvise(const_cast<std::uint8_t*>(mapping.data), mapping.size, MADV_DONTNEED);
}

// Saving through a link must change the file that it names, and keep the link.
std::string follow_links(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

// Makes a new file beside `target`, and sets `draft` to its path.
int create_draft(const std::string& target, std::string& draft) {
  static std::atomic<unsigned> n_drafts{0};
  const std::string folder = target.substr(0, target.rfind('/') + 1);
  for (;;) {
    draft = folder + ".lightkern-" + std::to_string(getpid()) + "-" + std::to_string(n_drafts++) + ".tmp";
    const int number = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (number >= 0 || errno != EEXIST) return number;
  }
}

bool write_whole(const Descriptor& file, const std::vector<std::uint8_t>& bytes) {
  for (std::size_t n_written = 0; n_written < bytes.size();) {
    const ssize_t count = write(file.number(), &bytes[n_written], bytes.size() - n_written);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) n_written += static_cast<std::size_t>(count);
  }
  return fsync(file.number()) == 0;
}

std::optional<Error> replace_file(const std::string& path, const std::vector<std::uint8_t>& bytes) {
  const std::string target = follow_links(path);
  struct stat old{};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) {
    return Error{"cannot write " + path + ": it is a folder; name a file in it", EISDIR};
  }
  if (exists && !S_ISREG(old.st_mode)) return Error{"cannot write " + path + ": it is not a regular file"};
  // A rename would replace even a read-only file.
  if (exists && access(target.c_str(), W_OK) != 0) return refusal("write", path);

  std::string draft;
  const Descriptor file(create_draft(target, draft));
  if (!file.is_open()) return refusal("write", path);
  if (exists) fchmod(file.number(), old.st_mode & 07777);  // it may fail: some file systems have no modes
  if (write_whole(file, bytes) && std::rename(draft.c_str(), target.c_str()) == 0) return std::nullopt;
  Error error = refusal("write", path);
  unlink(draft.c_str());
  return error;
}

}  // namespace

Result<LanguageModel> open_model(const std::string& path, const LoadOptions& options) {
  Result<Bytes> file = map_file(path);
  if (!file) return file.error();
  Result<LanguageModel> model = read_model(*file, path, options);
  release_pages(*file);  // the checksum has touched them all, but some were needed only to build the model
  return model;
}

std::optional<Error> save_model(const LanguageModel& model, const std::string& path,
                                const SaveOptions& options) {
  Result<std::vector<std::uint8_t>> bytes = write_model(model, options);
  if (!bytes) return bytes.error();
  return replace_file(path, *bytes);
}

Result<Memory> open_memory(const std::string& path, const LanguageModel& model) {
  Result<Bytes> file = map_file(path);
  if (!file) return file.error();
  return read_memory(*file, path, model);
}

std::optional<Error> save_memory(const Memory& memory, const std::string& path) {
  return replace_file(path, write_memory(memory));
}

}  // namespace lightkern::lightrnn

#endif
