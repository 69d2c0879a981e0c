#pragma once

#include <mutex>
#include <stdexcept>
#include <string>

namespace wootz::cuda {

/// One of NVIDIA's libraries. They are large, and a program may need none, so each is loaded when
/// the first of its functions is called, and stays for ever.
class Library {
 public:
  /// Its file is lib`stem`.so.`major`, and `name` is for errors.
  constexpr Library(const char* name, const char* stem, int major)
      : name_(name), stem_(stem), major_(major) {}

  /// Throws std::runtime_error if the library or the function is missing.
  void* find(const char* function);

 private:
  const char* name_;
  const char* stem_;
  int major_;
  std::mutex loading_;
  void* handle_ = nullptr;
};

/// A library's call failed. Libraries take memory outside the pool, and do not always say when that
/// was the cause, so the stage is run once more with the pool's cache emptied. A stage that calls a
/// library must therefore leave its inputs as they are.
struct LibraryError : std::runtime_error {
  LibraryError(const std::string& message, bool out_of_memory)
      : std::runtime_error(message), out_of_memory(out_of_memory) {}

  bool out_of_memory;
};

}  // namespace wootz::cuda

/// The function of a Library that its header declares, and may rename, as `function`.
#define WOOTZ_IMPORT(library, function) WOOTZ_IMPORT_RENAMED(library, function)
#define WOOTZ_IMPORT_RENAMED(library, function)                                                   \
  [] {                                                                                            \
    static const auto found = reinterpret_cast<decltype(&::function)>((library).find(#function)); \
    return found;                                                                                 \
  }()
