#include <nlohmann/json.hpp>

#include "io/disk.h"
#include "io/loading.h"
#include "io/saving.h"

// A little-endian length, that many bytes of JSON, and the tensors end to end.
namespace wootz::io {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadataKey = "__metadata__";
// In the order of Dtype.
constexpr std::string_view kTypeNames[kDtypeCount] = {"BOOL", "U8",  "U16",  "U32", "U64",
                                                      "I8",   "I16", "I32",  "I64", "F16",
                                                      "F32",  "F64", "BF16", "C64"};

struct Tensor {
  std::string name;
  Shape shape;
  Dtype dtype;
  uint64_t begin;
  uint64_t end;
};

Dtype dtype_named(std::string_view label, std::string_view tensor, std::string_view name) {
  if (name == "F8_E4M3" || name == "F8_E8M0") return uint8;
  const auto* known = std::ranges::find(kTypeNames, name);
  if (known == std::end(kTypeNames)) {
    refuse(label, "{:?} has the dtype {:?}, which is not supported", tensor, name.substr(0, 40));
  }
  return static_cast<Dtype>(known - kTypeNames);
}

Tensor parse_tensor(std::string_view label, const std::string& name, const Json& entry) {
  const auto sizes = [&](const char* key) {
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array()) refuse(label, "{:?} has no list {}", name, key);
    Shape values;
    for (const Json& value : *list) {
      if (!value.is_number_unsigned() || value.get<int64_t>() < 0) {
        refuse(label, "{:?} has a value in its {} that is not a size", name, key);
      }
      values.push_back(value.get<int64_t>());
    }
    return values;
  };
  const auto type = entry.find("dtype");
  if (type == entry.end() || !type->is_string()) refuse(label, "{:?} has no dtype", name);
  const Dtype dtype = dtype_named(label, name, type->get_ref<const std::string&>());
  const Shape shape = sizes("shape");
  const Shape offsets = sizes("data_offsets");
  const uint64_t bytes = checked_bytes(label, shape, dtype);
  if (offsets.size() != 2 || static_cast<uint64_t>(offsets[1] - offsets[0]) != bytes) {
    refuse(label, "{:?} takes {} bytes, and its data_offsets are {}", name, bytes,
           to_string(offsets));
  }
  return {name, shape, dtype, static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1])};
}

SafetensorsMetaData parse_metadata(std::string_view label, const Json& entry) {
  SafetensorsMetaData metadata;
  if (entry.is_null()) return metadata;
  if (!entry.is_object()) refuse(label, "its metadata is not a JSON object");
  for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
    if (!value.is_string()) refuse(label, "its metadata {:?} is not a string", key);
    metadata.emplace(key, value.get_ref<const std::string&>());
  }
  return metadata;
}

// The header, and where the tensors start.
std::pair<Json, uint64_t> read_header(std::string_view label, Reader& file) {
  char start[8];
  check_header(label, sizeof start, file.size());
  file.read(start, sizeof start, 0);
  if (std::string_view(start, sizeof start) == "version ") {
    refuse(label, "it is a Git LFS pointer, and `git lfs pull` fetches the file itself");
  }
  const auto length = std::bit_cast<uint64_t>(start);
  check_header(label, length > kMaxHeaderBytes ? length : sizeof start + length, file.size());
  std::string text(length, '\0');
  file.read(text.data(), length, sizeof start);
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) refuse(label, "its header is not a JSON object in UTF-8");
  return {std::move(header), sizeof start + length};
}

}  // namespace
}  // namespace wootz::io

namespace wootz {

SafetensorsLoad load_safetensors(const std::shared_ptr<io::Reader>& file, Where s) {
  const Stream stream = to_stream(s);
  const std::string label = file->label();
  const auto [header, data] = io::read_header(label, *file);
  SafetensorsLoad loaded;
  std::vector<io::Tensor> tensors;
  for (const auto& [name, entry] : header.get_ref<const io::Json::object_t&>()) {
    if (name == io::kMetadataKey) {
      loaded.second = io::parse_metadata(label, entry);
    } else {
      tensors.push_back(io::parse_tensor(label, name, entry));
    }
  }

  // The format allows no gap and no overlap.
  std::ranges::sort(tensors, {}, [](const io::Tensor& t) { return std::pair(t.begin, t.end); });
  uint64_t end = 0;
  for (const io::Tensor& tensor : tensors) {
    if (tensor.begin != end) {
      io::refuse(label, "{:?} starts at offset {}, and the data before it ends at {}", tensor.name,
                 tensor.begin, end);
    }
    io::check_data(label, tensor.name, data + end, tensor.end - end, file->size());
    end = tensor.end;
  }
  if (data + end != file->size()) {
    io::refuse(label, "its last {} bytes belong to no tensor", file->size() - data - end);
  }
  for (const io::Tensor& tensor : tensors) {
    loaded.first.emplace(tensor.name, io::stored_array(file, data + tensor.begin, tensor.shape,
                                                       tensor.dtype, false, stream));
  }
  return loaded;
}

SafetensorsLoad load_safetensors(const std::string& file, Where s) {
  return load_safetensors(io::open_file(file), s);
}

void save_safetensors(io::Writer& file, const ArrayMap& arrays,
                      const SafetensorsMetaData& metadata) {
  constexpr const char* kOp = "save_safetensors";
  if (arrays.contains(io::kMetadataKey)) fail(kOp, "The name {} is reserved.", io::kMetadataKey);
  // With the widest elements first, each tensor is aligned for readers that map the file.
  NamedArrays tensors = io::sorted(arrays);
  std::ranges::stable_sort(tensors, std::greater(), [](auto& t) { return t.second.itemsize(); });

  io::Json header = io::Json::object();
  for (const auto& [key, value] : metadata) header[io::kMetadataKey][key] = value;
  uint64_t end = 0;
  for (const auto& [name, a] : tensors) {
    io::Json& entry = header[name];
    entry["dtype"] = io::kTypeNames[static_cast<int>(a.dtype())];
    entry["shape"] = io::Json::array_t(a.shape().begin(), a.shape().end());
    entry["data_offsets"] = io::Json::array_t{end, end + a.nbytes()};
    end += a.nbytes();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const io::Json::type_error&) {
    fail(kOp, "Names and metadata must be UTF-8.");
  }
  text.resize(io::round_up(text.size(), 8), ' ');
  std::string length;
  io::append_bytes<uint64_t>(length, text.size());
  io::write_arrays(kOp, file, length + text, tensors);
}

void save_safetensors(const std::string& file, const ArrayMap& arrays,
                      const SafetensorsMetaData& metadata) {
  io::replace_file("save_safetensors", file, ".safetensors",
                   [&](io::Writer& out) { save_safetensors(out, arrays, metadata); });
}

}  // namespace wootz
