#pragma once

#include <algorithm>
#include <string_view>

#include "wootz/files.h"

// What the formats share when they save.
namespace wootz::io {

constexpr uint64_t round_up(uint64_t bytes, uint64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

template <class T>
void append_bytes(std::string& text, T value) {
  text.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// A map's entries by name, so that the same contents give the same file.
template <class Value>
std::vector<std::pair<std::string, Value>> sorted(
    const std::unordered_map<std::string, Value>& map) {
  std::vector<std::pair<std::string, Value>> entries(map.begin(), map.end());
  std::ranges::sort(
      entries, {}, [](const auto& entry) -> auto& { return entry.first; });
  return entries;
}

/// Evaluates the arrays together.
void eval_all(const NamedArrays& arrays);

/// An array's row-major bytes on the host. If that takes a copy, it lasts no longer than this.
class HostBytes {
 public:
  explicit HostBytes(const array& a);
  std::string_view view() const { return view_; }

 private:
  array dense_;
  std::string_view view_;
};

/// Joins small writes into large ones. The last must be followed by `flush`.
class Output {
 public:
  explicit Output(Writer& file) : file_(file) {}

  void append(std::string_view bytes);
  uint64_t position() const { return start_ + pending_.size(); }
  void seek(uint64_t position);
  void flush();

 private:
  Writer& file_;
  std::string pending_;
  uint64_t start_ = 0;
};

/// Writes a whole file: `header`, then each array, padded with zeros to a multiple of `alignment`.
void write_arrays(std::string_view op, Writer& file, std::string_view header,
                  const NamedArrays& arrays, uint64_t alignment = 1);

}  // namespace wootz::io
