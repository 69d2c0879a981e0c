#include <fmt/format.h>

#include <span>

#include "core/error.h"
#include "io/disk.h"
#include "io/gguf.h"
#include "io/saving.h"

namespace wootz::io::gguf {
namespace {

constexpr const char* kOp = "save_gguf";
constexpr uint32_t kVersion = 3;

template <class Error>
uint32_t code_of(std::span<const TypeCode> types, std::string_view name, Dtype dtype) {
  const auto type = std::ranges::find(types, dtype, &TypeCode::second);
  if (type == types.end()) {
    fail<Error>(kOp, "{:?} is {}, for which GGUF has no type there.", name, to_string(dtype));
  }
  return type->first;
}

void append_text(std::string& header, std::string_view text) {
  append_bytes<uint64_t>(header, text.size());
  header += text;
}

void append_list_type(std::string& header, uint32_t code, uint64_t count) {
  append_bytes(header, kList);
  append_bytes(header, code);
  append_bytes(header, count);
}

void append_value(std::string& header, std::string_view key, const GGUFMetaData& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    append_bytes(header, kString);
    return append_text(header, *text);
  }
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    append_list_type(header, kString, texts->size());
    for (const std::string& text : *texts) append_text(header, text);
    return;
  }
  const auto* a = std::get_if<array>(&value);
  if (a == nullptr) fail(kOp, "The metadata {:?} has no value.", key);
  if (a->ndim() > 1) {
    fail<std::runtime_error>(kOp, "The metadata {:?} has shape {}, but may have one axis at most.",
                             key, to_string(a->shape()));
  }
  const uint32_t code = code_of<std::invalid_argument>(kValueTypes, key, a->dtype());
  if (a->ndim() == 0) {
    append_bytes(header, code);
  } else {
    append_list_type(header, code, a->size());
  }
  header += HostBytes(*a).view();
}

}  // namespace
}  // namespace wootz::io::gguf

namespace wootz {

void save_gguf(io::Writer& file, const ArrayMap& arrays, const GGUFMetaDataMap& metadata) {
  using namespace io;
  using namespace io::gguf;
  std::string header(kMagic);
  append_bytes(header, kVersion);
  append_bytes<uint64_t>(header, arrays.size());
  append_bytes<uint64_t>(header, metadata.size());
  uint32_t alignment = kDefaultAlignment;
  for (auto& [key, value] : sorted(metadata)) {
    if (key == kAlignmentKey) {
      alignment = alignment_in(value);
      if (alignment == 0) fail(kOp, "The metadata {} must be a positive multiple of 8.", key);
      value = array(alignment);
    }
    append_text(header, key);
    append_value(header, key, value);
  }

  const NamedArrays tensors = sorted(arrays);
  uint64_t offset = 0;
  for (const auto& [name, a] : tensors) {
    append_text(header, name);
    append_bytes<uint32_t>(header, a.ndim());
    for (int axis = a.ndim() - 1; axis >= 0; --axis) append_bytes(header, a.shape(axis));
    append_bytes(header, code_of<std::runtime_error>(kTensorTypes, name, a.dtype()));
    append_bytes(header, offset);
    offset += round_up(a.nbytes(), alignment);
  }
  header.resize(round_up(header.size(), alignment));
  write_arrays(kOp, file, header, tensors, alignment);
}

void save_gguf(const std::string& file, const ArrayMap& arrays, const GGUFMetaDataMap& metadata) {
  io::replace_file(io::gguf::kOp, file, ".gguf",
                   [&](io::Writer& out) { save_gguf(out, arrays, metadata); });
}

}  // namespace wootz
