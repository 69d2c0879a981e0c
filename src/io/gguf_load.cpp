#include <cstring>
#include <span>

#include "io/disk.h"
#include "io/gguf.h"
#include "io/gguf_blocks.h"
#include "io/loading.h"
#include "io/saving.h"

namespace wootz::io::gguf {
namespace {

constexpr uint64_t kFirstRead = 4096;

std::optional<Dtype> dtype_coded(std::span<const TypeCode> types, uint32_t code) {
  const auto type = std::ranges::find(types, code, &TypeCode::first);
  return type == types.end() ? std::nullopt : std::optional(type->second);
}

class Loader {
 public:
  Loader(const std::shared_ptr<Reader>& file, Stream stream)
      : file_(file), label_(file->label()), stream_(stream) {}

  GGUFLoad load() {
    read_version();
    const auto tensor_count = number<uint64_t>();
    for (auto count = number<uint64_t>(); count > 0; --count) {
      const std::string key = text();
      if (!loaded_.second.emplace(key, value(key)).second) {
        refuse(label_, "it has the metadata {:?} twice", key);
      }
    }
    std::vector<Tensor> tensors;
    while (tensors.size() < tensor_count) tensors.push_back(describe());
    const uint64_t step = alignment();
    const uint64_t data = round_up(position_, step);
    std::ranges::sort(tensors, {}, [](const Tensor& t) { return std::pair(t.offset, t.bytes); });
    uint64_t end = 0;
    for (const Tensor& tensor : tensors) {
      if (tensor.bytes == 0) continue;
      if (tensor.offset % step != 0 || tensor.offset < end || tensor.offset > INT64_MAX) {
        refuse(label_, "the offset {} of {:?} is not aligned, or is inside another tensor",
               tensor.offset, tensor.name);
      }
      check_data(label_, tensor.name, data + tensor.offset, tensor.bytes, file_->size());
      end = tensor.offset + tensor.bytes;
    }
    for (const Tensor& tensor : tensors) add(tensor, tensor.bytes > 0 ? data + tensor.offset : 0);
    return std::move(loaded_);
  }

 private:
  struct Tensor {
    std::string name;
    Shape shape;
    std::optional<Dtype> dtype;
    const BlockType* blocks;
    uint64_t offset;
    uint64_t bytes;
  };

  // The next items of the header, which is read in ever larger parts since its size is not stated.
  const char* take(uint64_t count, uint64_t width = 1) {
    const uint64_t end = count > kMaxHeaderBytes ? count : position_ + count * width;
    if (const size_t had = header_.size(); end > had) {
      check_header(label_, end, file_->size());
      header_.resize(
          std::min({std::max({end, 2 * had, kFirstRead}), file_->size(), kMaxHeaderBytes}));
      file_->read(header_.data() + had, header_.size() - had, had);
    }
    return header_.data() + std::exchange(position_, end);
  }

  template <class T>
  T number() {
    std::array<char, sizeof(T)> bytes;
    std::copy_n(take(sizeof(T)), sizeof(T), bytes.begin());
    if (big_endian_) std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
  }

  std::string text() {
    const auto length = number<uint64_t>();
    return {take(length), length};
  }

  void read_version() {
    if (std::string_view(take(kMagic.size()), kMagic.size()) != kMagic) {
      refuse(label_, "it is not in the GGUF format");
    }
    auto version = number<uint32_t>();
    big_endian_ = version % 256 == 0;
    if (big_endian_) version = __builtin_bswap32(version);
    if (version != 2 && version != 3) refuse(label_, "its GGUF version is {}, not 2 or 3", version);
  }

  GGUFMetaData value(std::string_view key) {
    auto code = number<uint32_t>();
    if (code == kString) return text();
    Shape shape;
    uint64_t count = 1;
    if (code == kList) {
      code = number<uint32_t>();
      count = number<uint64_t>();
      shape.push_back(count);
    }
    if (code == kString) {
      std::vector<std::string> texts;
      while (texts.size() < count) texts.push_back(text());
      return texts;
    }
    if (code == kList) {
      refuse<std::invalid_argument>(label_, "the metadata {:?} is a list of lists", key);
    }
    const std::optional<Dtype> dtype = dtype_coded(kValueTypes, code);
    if (!dtype) refuse(label_, "the metadata {:?} has the unknown type {}", key, code);
    const auto* first = reinterpret_cast<const std::byte*>(take(count, size_of(*dtype)));
    std::vector<std::byte> values(first, first + count * size_of(*dtype));
    normalise(values.data(), values.size(), *dtype, big_endian_);
    return array::from_host(values.data(), *dtype, shape, *dtype);
  }

  uint64_t alignment() const {
    const auto entry = loaded_.second.find(kAlignmentKey);
    if (entry == loaded_.second.end()) return kDefaultAlignment;
    if (const uint64_t step = alignment_in(entry->second)) return step;
    refuse(label_, "its {} is not a positive multiple of 8", kAlignmentKey);
  }

  Tensor describe() {
    Tensor tensor{text()};
    const auto rank = number<uint32_t>();
    if (rank > kMaxDimensions) refuse(label_, "{:?} claims {} dimensions", tensor.name, rank);
    for (uint32_t axis = 0; axis < rank; ++axis) tensor.shape.push_back(number<int64_t>());
    std::ranges::reverse(tensor.shape);
    const auto code = number<uint32_t>();
    tensor.offset = number<uint64_t>();
    tensor.dtype = dtype_coded(kTensorTypes, code);
    tensor.bytes = checked_bytes(label_, tensor.shape, tensor.dtype.value_or(float16));
    if (tensor.dtype) return tensor;

    tensor.blocks = block_type(code);
    if (tensor.blocks == nullptr || big_endian_) {
      refuse(label_, "{:?} has the GGML type {}, which is not supported{}", tensor.name, code,
             big_endian_ ? " in a big-endian file" : "");
    }
    if (rank == 0 || tensor.shape.back() % tensor.blocks->values != 0) {
      refuse(label_, "{:?} of shape {} does not have rows of whole blocks of {}", tensor.name,
             to_string(tensor.shape), tensor.blocks->values);
    }
    tensor.bytes = tensor.bytes / size_of(float16) / tensor.blocks->values * tensor.blocks->bytes;
    return tensor;
  }

  void add(const Tensor& tensor, uint64_t offset) {
    if (tensor.dtype) {
      return add(tensor.name,
                 stored_array(file_, offset, tensor.shape, *tensor.dtype, big_endian_, stream_));
    }
    const std::vector<array> parts =
        quantized_arrays(file_, offset, tensor.shape, *tensor.blocks, stream_);
    add(tensor.name, parts[0]);
    if (parts.size() == 1) return;
    std::string stem = tensor.name;
    if (stem.ends_with(".weight")) stem.erase(stem.rfind('.'));
    add(stem + ".scales", parts[1]);
    add(stem + ".biases", parts[2]);
  }

  void add(const std::string& name, const array& a) {
    if (!loaded_.first.emplace(name, a).second) refuse(label_, "two arrays are named {:?}", name);
  }

  const std::shared_ptr<Reader>& file_;
  const std::string label_;
  const Stream stream_;
  std::string header_;
  uint64_t position_ = 0;
  bool big_endian_ = false;
  GGUFLoad loaded_;
};

}  // namespace
}  // namespace wootz::io::gguf

namespace wootz {

GGUFLoad load_gguf(const std::shared_ptr<io::Reader>& file, Where s) {
  return io::gguf::Loader(file, to_stream(s)).load();
}

GGUFLoad load_gguf(const std::string& file, Where s) {
  return load_gguf(io::open_argument(file), s);
}

}  // namespace wootz
