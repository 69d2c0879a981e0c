#include "io/loading.h"

#include "core/node.h"
#include "core/routines/read.h"
#include "core/threads.h"

namespace wootz::io {
namespace {

template <class Word, class Change>
void change_words(std::byte* data, size_t bytes, Change change) {
  parallel_ranges(bytes / sizeof(Word), 1 << 17, [&](int64_t begin, int64_t end, int /*thread*/) {
    auto* words = reinterpret_cast<Word*>(data);
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) words[i] = change(words[i]);
  });
}

array array_of(const Reader& file, const Shape& shape, Dtype dtype, Stream stream, Read read) {
  const size_t bytes = checked_size("load", shape, dtype) * size_of(dtype);
  if (file.lazy() && bytes > 0) {
    return make_array("load", routine("load", std::move(read)), shape, dtype, stream);
  }
  Ref<Buffer> buffer = make_host_buffer(bytes);
  read.fill(buffer->copies[0].memory.data(), 0, bytes);
  return make_leaf(shape, dtype, std::move(buffer), 0, row_major_strides(shape));
}

}  // namespace

void check_header(std::string_view label, uint64_t end, uint64_t size) {
  if (end > kMaxHeaderBytes) {
    refuse(label, "its header claims {} bytes, and the limit is 100 MB", end);
  }
  if (end > size) refuse(label, "it is cut short at {} bytes, inside its header", size);
}

void check_data(std::string_view label, std::string_view name, uint64_t offset, uint64_t bytes,
                uint64_t size) {
  if (offset <= size && bytes <= size - offset) return;
  refuse(label, "it is cut short at {} bytes, and {} needs {} from byte {} on", size,
         name.empty() ? "the array" : fmt::format("{:?}", name), bytes, offset);
}

uint64_t checked_bytes(std::string_view label, const Shape& shape, Dtype dtype) {
  try {
    return checked_size("load", shape, dtype) * size_of(dtype);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("{} It is in {}.", error.what(), label));
  }
}

void normalise(std::byte* data, size_t bytes, Dtype dtype, bool big_endian) {
  if (dtype == bool_) change_words<uint8_t>(data, bytes, [](auto x) { return x != 0; });
  if (!big_endian) return;
  const size_t width = size_of(dtype == complex64 ? float32 : dtype);
  if (width == 2) change_words<uint16_t>(data, bytes, [](auto x) { return __builtin_bswap16(x); });
  if (width == 4) change_words<uint32_t>(data, bytes, [](auto x) { return __builtin_bswap32(x); });
  if (width == 8) change_words<uint64_t>(data, bytes, [](auto x) { return __builtin_bswap64(x); });
}

array read_array(const Reader& file, const Shape& shape, Dtype dtype, Stream stream,
                 std::function<void(std::byte*)> fill) {
  const auto whole = [fill = std::move(fill)](std::byte* host, size_t, size_t) { fill(host); };
  return array_of(file, shape, dtype, stream, {whole, false});
}

array stored_array(const std::shared_ptr<Reader>& file, uint64_t offset, const Shape& shape,
                   Dtype dtype, bool big_endian, Stream stream) {
  const auto piece = [=](std::byte* host, size_t first, size_t bytes) {
    file->read(host, bytes, offset + first);
    normalise(host, bytes, dtype, big_endian);
  };
  return array_of(*file, shape, dtype, stream, {piece, true});
}

}  // namespace wootz::io
