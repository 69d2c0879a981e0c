#include "io/disk.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <system_error>
#include <thread>

#include "core/threads.h"
#include "io/loading.h"

namespace wootz::io {
namespace {

constexpr int64_t kReadGrain = 256 << 10;
// Freeing a replaced file takes a quarter of a save. From this size on, that is worth a thread.
constexpr int64_t kLargeFile = 8 << 20;

[[noreturn]] void fail_call(std::string_view op, std::string_view verb, const std::string& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(),
                          fmt::format("[{}] Cannot {} {:?}", op, verb, path));
}

void check_path(std::string_view op, const std::string& path) {
  if (path.find('\0') != std::string::npos) fail(op, "The path {:?} has a null character.", path);
}

struct Descriptor {
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  int number = -1;
};

// Reads with pread. A mapping would kill the process if the file were cut short.
class FileReader final : public Reader {
 public:
  explicit FileReader(std::string path) : path_(std::move(path)) {
    check_path("load", path_);
    file_.number = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file_.number < 0 || fstat(file_.number, &opened_) != 0) fail_call("load", "open", path_);
    if (!S_ISREG(opened_.st_mode)) refuse(label(), "it is not a regular file");
    // Pending arrays leave half of the process's descriptors to the program.
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    lazy_ = static_cast<rlim_t>(file_.number) < descriptors.rlim_cur / 2;
  }

  std::string label() const override { return fmt::format("{:?}", path_); }
  uint64_t size() const override { return opened_.st_size; }
  bool lazy() const override { return lazy_; }

  void read(void* data, size_t bytes, uint64_t offset) override {
    parallel_ranges(bytes, kReadGrain, [&](int64_t at, int64_t end, int /*thread*/) {
      while (at < end) {
        const ssize_t got =
            pread(file_.number, static_cast<char*>(data) + at, end - at, offset + at);
        if (got == 0) refuse(label(), "it was cut short after it was opened");
        if (got < 0 && errno != EINTR) fail_call("load", "read", path_);
        at += std::max<ssize_t>(got, 0);
      }
    });
    struct stat now {};
    if (fstat(file_.number, &now) != 0) fail_call("load", "read", path_);
    if (now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
      refuse(label(), "it was changed after it was opened");
    }
  }

 private:
  std::string path_;
  Descriptor file_;
  struct stat opened_ {};
  bool lazy_ = false;
};

class FileWriter final : public Writer {
 public:
  FileWriter(std::string_view op, std::string path) : op_(op), path_(std::move(path)) {
    check_path(op, path_);
    // As if it were written in place, the file keeps its permissions and links to it stay links.
    std::error_code ignored;
    target_ = path_;
    if (is_symlink(target_, ignored)) target_ = weakly_canonical(target_);
    struct stat old {};
    const bool exists = stat(target_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
      fail<std::runtime_error>(op, "Cannot replace {:?}: it is not a regular file.", path_);
    }
    if (exists && access(target_.c_str(), W_OK) != 0) fail_call(op, "replace", path_);

    static std::atomic<uint32_t> count = std::random_device()();
    temporary_ = target_.parent_path() / fmt::format(".wootz-{}-{}.tmp", getpid(), count++);
    file_.number = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file_.number < 0) fail_call(op, "create", path_);
    if (exists) fchmod(file_.number, old.st_mode & 0777);
    replaces_large_ = exists && old.st_size >= kLargeFile;
  }

  ~FileWriter() override {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  // Writing to blocks that the file has already is faster. A full disk is for `write` to report.
  void reserve(uint64_t bytes) override { fallocate(file_.number, 0, 0, reserved_ = bytes); }

  void write(const void* data, size_t bytes, uint64_t offset) override {
    for (size_t at = 0; at < bytes;) {
      const ssize_t put =
          pwrite(file_.number, static_cast<const char*>(data) + at, bytes - at, offset + at);
      if (put < 0 && errno != EINTR) fail_call(op_, "write", path_);
      at += std::max<ssize_t>(put, 0);
    }
    size_ = std::max(size_, offset + bytes);
  }

  void commit() {
    if (reserved_ > size_ && ftruncate(file_.number, size_) != 0) fail_call(op_, "write", path_);
    if (close(std::exchange(file_.number, -1)) != 0) fail_call(op_, "write", path_);
    auto old = std::make_unique<Descriptor>();  // The system frees a file when its last one closes.
    if (replaces_large_) old->number = open(target_.c_str(), O_PATH | O_CLOEXEC);
    if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_call(op_, "replace", path_);
    temporary_.clear();
    try {
      if (replaces_large_) std::thread([held = std::move(old)] {}).detach();
    } catch (const std::system_error&) {  // At the process limit, this thread has freed it.
    }
  }

 private:
  std::string_view op_;
  std::string path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool replaces_large_ = false;
  uint64_t reserved_ = 0;
  uint64_t size_ = 0;
};

}  // namespace

std::shared_ptr<Reader> open_file(const std::string& path) {
  return std::make_shared<FileReader>(path);
}

std::shared_ptr<Reader> open_argument(const std::string& path) {
  try {
    return open_file(path);
  } catch (const std::system_error& error) {
    throw std::invalid_argument(error.what());
  }
}

void replace_file(std::string_view op, std::string path, std::string_view extension,
                  absl::FunctionRef<void(Writer&)> write) {
  if (!path.ends_with(extension)) path += extension;
  FileWriter file(op, std::move(path));
  write(file);
  file.commit();
}

}  // namespace wootz::io
