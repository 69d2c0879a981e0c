#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "wootz/array.h"

// Loading checks a file's header at once, and reads each array when it is evaluated.
// Saving to a path adds the format's extension if it is missing, and replaces the file whole or
// not at all. A damaged file gives std::runtime_error.
namespace wootz {

namespace io {

/// Bytes to load from.
class Reader {
 public:
  virtual ~Reader() = default;
  /// Names the source in errors.
  virtual std::string label() const = 0;
  virtual uint64_t size() const = 0;
  /// Fills all of `data`, or throws.
  virtual void read(void* data, size_t bytes, uint64_t offset) = 0;
  /// Whether `read` may be called after loading has returned, from several threads at once. If not,
  /// every array is read while loading, on the calling thread.
  virtual bool lazy() const { return false; }
};

/// A place to save to. It is called on the saving thread alone.
class Writer {
 public:
  virtual ~Writer() = default;
  /// Writes all of `data`, or throws. Each write follows the last, but in the npz format.
  virtual void write(const void* data, size_t bytes, uint64_t offset) = 0;
  /// A hint that about this much will be written.
  virtual void reserve(uint64_t /*bytes*/) {}
};

}  // namespace io

using ArrayMap = std::unordered_map<std::string, array>;
/// Arrays with their names, in the order of an archive.
using NamedArrays = std::vector<std::pair<std::string, array>>;
using SafetensorsMetaData = std::unordered_map<std::string, std::string>;
using SafetensorsLoad = std::pair<ArrayMap, SafetensorsMetaData>;
using GGUFMetaData = std::variant<std::monostate, array, std::string, std::vector<std::string>>;
using GGUFMetaDataMap = std::unordered_map<std::string, GGUFMetaData>;
using GGUFLoad = std::pair<ArrayMap, GGUFMetaDataMap>;

// NumPy's .npy. bfloat16 is its two-byte void type.

array load(const std::string& file, Where s = {});
array load(const std::shared_ptr<io::Reader>& file, Where s = {});
void save(const std::string& file, const array& a);
void save(io::Writer& file, const array& a);

// NumPy's .npz.

NamedArrays load_npz(const std::string& file, Where s = {});
NamedArrays load_npz(const std::shared_ptr<io::Reader>& file, Where s = {});
void savez(const std::string& file, const NamedArrays& arrays, bool compressed = false);
void savez(io::Writer& file, const NamedArrays& arrays, bool compressed = false);

// Safetensors. F8_E4M3 and F8_E8M0 load as their bits, in uint8.

SafetensorsLoad load_safetensors(const std::string& file, Where s = {});
SafetensorsLoad load_safetensors(const std::shared_ptr<io::Reader>& file, Where s = {});
void save_safetensors(const std::string& file, const ArrayMap& arrays,
                      const SafetensorsMetaData& metadata = {});
void save_safetensors(io::Writer& file, const ArrayMap& arrays,
                      const SafetensorsMetaData& metadata = {});

// GGUF. A tensor "x.weight" of Q4_0, Q4_1 or Q8_0 loads as packed uint32 words, with float16
// "x.scales" and "x.biases" for each 32 values. Q5_0, Q5_1 and Q2_K to Q6_K load as float16.

GGUFLoad load_gguf(const std::string& file, Where s = {});
GGUFLoad load_gguf(const std::shared_ptr<io::Reader>& file, Where s = {});
void save_gguf(const std::string& file, const ArrayMap& arrays,
               const GGUFMetaDataMap& metadata = {});
void save_gguf(io::Writer& file, const ArrayMap& arrays, const GGUFMetaDataMap& metadata = {});

}  // namespace wootz
