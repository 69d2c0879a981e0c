#pragma once

#include <zip.h>

#include <exception>
#include <memory>
#include <new>
#include <string>
#include <tuple>

namespace wootz::io {

/// Serves libzip's commands from C++, whose exceptions cannot pass through that library.
class ZipSource {
 public:
  /// An exception that `serve` throws waits in `failure` until libzip has returned.
  explicit ZipSource(std::exception_ptr& failure) : failure_(failure) {}
  ZipSource(const ZipSource&) = delete;
  ZipSource& operator=(const ZipSource&) = delete;
  virtual ~ZipSource() = default;

  using Handle = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

  /// A source for libzip, which this object must outlive.
  Handle handle() {
    Handle source(zip_source_function_create(callback, this, nullptr), zip_source_free);
    if (!source) throw std::bad_alloc();
    return source;
  }

 protected:
  /// As zip_source_function's manual describes. Commands with nothing to do give 0.
  virtual int64_t serve(zip_source_cmd_t command, void* data, uint64_t bytes) = 0;

 private:
  static zip_int64_t callback(void* state, void* data, zip_uint64_t bytes,
                              zip_source_cmd_t command) noexcept {
    if (command == ZIP_SOURCE_ERROR) {
      const zip_error_t error{ZIP_ER_INTERNAL, 0, nullptr};
      return zip_error_to_data(&error, data, bytes);
    }
    auto& self = *static_cast<ZipSource*>(state);
    try {
      return self.serve(command, data, bytes);
    } catch (...) {
      if (!self.failure_) self.failure_ = std::current_exception();
      return -1;
    }
  }

  std::exception_ptr& failure_;
};

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// The archive in `source`. Null, with the reason in `problem`, if libzip does not accept it.
inline ZipArchive open_archive(ZipSource& source, int flags, std::string& problem) {
  ZipSource::Handle handle = source.handle();
  zip_error_t error;
  zip_error_init(&error);
  ZipArchive archive(zip_open_from_source(handle.get(), flags, &error), zip_discard);
  if (archive) {
    std::ignore = handle.release();
  } else {
    problem = zip_error_strerror(&error);
  }
  zip_error_fini(&error);
  return archive;
}

}  // namespace wootz::io
