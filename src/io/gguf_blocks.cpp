#include "io/gguf_blocks.h"

#include <cstring>

#include "core/node.h"
#include "core/threads.h"
#include "io/loading.h"

namespace wootz::io {
namespace {

// One task's values, few enough to stay in the cache from the file to the array.
constexpr int64_t kTaskValues = 1 << 16;

template <class T>
T field(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

float half(const uint8_t* bytes) { return field<float16_t>(bytes); }

// Blocks of 32 values

// The low nibbles of eight bytes, side by side.
uint32_t low_nibbles(uint64_t x) {
  x &= 0x0f0f0f0f0f0f0f0f;
  x = (x | x >> 4) & 0x00ff00ff00ff00ff;
  x = (x | x >> 8) & 0x0000ffff0000ffff;
  return x | x >> 16;
}

// The file's byte j holds values j and j + 16.
void repack_nibbles(const uint8_t* bytes, uint32_t* words) {
  for (int part = 0; part < 2; ++part) {
    const auto x = field<uint64_t>(bytes + 8 * part);
    words[part] = low_nibbles(x);
    words[part + 2] = low_nibbles(x >> 4);
  }
}

void q4_0(const uint8_t* block, uint32_t* words, float& scale, float& bias) {
  scale = half(block);
  bias = -8 * scale;
  repack_nibbles(block + 2, words);
}

void q4_1(const uint8_t* block, uint32_t* words, float& scale, float& bias) {
  scale = half(block);
  bias = half(block + 2);
  repack_nibbles(block + 4, words);
}

void q8_0(const uint8_t* block, uint32_t* words, float& scale, float& bias) {
  scale = half(block);
  bias = -128 * scale;
  for (int i = 0; i < 8; ++i) words[i] = field<uint32_t>(block + 2 + 4 * i) ^ 0x80808080;
}

// Sixteen values of `scale * quantum(i) - minimum`.
template <class Quantum>
void expand_run(float* values, float scale, float minimum, Quantum quantum) {
#pragma omp simd
  for (int i = 0; i < 16; ++i) values[i] = scale * static_cast<float>(quantum(i)) - minimum;
}

// A word of fifth bits, and then nibbles as in Q4_0.
void expand_fives(const uint8_t* bytes, float* values, float scale, float minimum, int zero) {
  for (int run = 0; run < 2; ++run) {
    const int high = field<uint16_t>(bytes + 2 * run);
    expand_run(values + 16 * run, scale, minimum, [=](int i) {
      return ((bytes[4 + i] >> 4 * run & 15) | (high >> i & 1) << 4) - zero;
    });
  }
}

void q5_0(const uint8_t* block, float* values) {
  expand_fives(block + 2, values, half(block), 0, 16);
}

void q5_1(const uint8_t* block, float* values) {
  expand_fives(block + 4, values, half(block), -half(block + 2), 0);
}

// Blocks of 256 values, in 16 runs

// Value i of a run, among 256 values of kBits each. Each row of kRow bytes holds kRow values in its
// lowest bits, the next kRow values in the bits above, and so on.
template <int kBits, int kRow>
int plane(const uint8_t* bytes, int run, int i) {
  const int layer = 16 * run / kRow;
  const uint8_t* row = bytes + layer / (8 / kBits) * kRow + 16 * run % kRow;
  return row[i] >> layer % (8 / kBits) * kBits & ((1 << kBits) - 1);
}

// 16 bytes of a 4-bit scale and minimum for each run, 2-bit values, and the scales of those two.
void q2_k(const uint8_t* block, float* values) {
  const float scale = half(block + 80);
  const float minimum = half(block + 82);
  for (int run = 0; run < 16; ++run) {
    expand_run(values + 16 * run, scale * (block[run] & 15), minimum * (block[run] >> 4),
               [=](int i) { return plane<2, 32>(block + 16, run, i); });
  }
}

// Third bits, 2-bit values, 12 bytes of a 6-bit scale for each run, and the scale of those.
void q3_k(const uint8_t* block, float* values) {
  const uint8_t* scales = block + 96;
  const float scale = half(block + 108);
  for (int run = 0; run < 16; ++run) {
    const int low = scales[run % 8] >> run / 8 * 4 & 15;
    const int high = scales[8 + run % 4] >> run / 4 * 2 & 3;
    expand_run(values + 16 * run, scale * ((low | high << 4) - 32), 0, [=](int i) {
      return (plane<2, 32>(block + 32, run, i) | plane<1, 32>(block, run, i) << 2) - 4;
    });
  }
}

// Two scales, 12 bytes of a 6-bit scale and minimum for each two runs, fifth bits in Q5_K, and
// 4-bit values.
template <bool kFifthBits>
void q4_k(const uint8_t* block, float* values) {
  const float scale = half(block);
  const float minimum = half(block + 2);
  const uint8_t* nibbles = block + (kFifthBits ? 48 : 16);
  for (int run = 0; run < 16; ++run) {
    const uint8_t* column = block + 4 + run / 2 % 4;
    const auto factor = [&](int row) {
      const int own = column[4 * row];
      return run < 8 ? own & 63 : (column[8] >> 4 * row & 15) | own >> 6 << 4;
    };
    expand_run(values + 16 * run, scale * factor(0), minimum * factor(1), [=](int i) {
      return plane<4, 32>(nibbles, run, i) |
             (kFifthBits ? plane<1, 32>(block + 16, run, i) << 4 : 0);
    });
  }
}

// The low four bits, the high two, an 8-bit scale for each run, and the scale of those.
void q6_k(const uint8_t* block, float* values) {
  const float scale = half(block + 208);
  for (int run = 0; run < 16; ++run) {
    expand_run(values + 16 * run, scale * field<int8_t>(block + 192 + run), 0, [=](int i) {
      return (plane<4, 64>(block, run, i) | plane<2, 32>(block + 128, run, i) << 4) - 32;
    });
  }
}

constexpr BlockType kBlockTypes[] = {
    {2, 32, 18, nullptr, q4_0, 4},
    {3, 32, 20, nullptr, q4_1, 4},
    {6, 32, 22, q5_0},
    {7, 32, 24, q5_1},
    {8, 32, 34, nullptr, q8_0, 8},
    {10, 256, 84, q2_k},
    {11, 256, 110, q3_k},
    {12, 256, 144, q4_k<false>},
    {13, 256, 176, q4_k<true>},
    {14, 256, 210, q6_k},
};

// Fills the values in float16, or all the words, then all the scales, then all the biases.
struct Decoder {
  void operator()(std::byte* output) const {
    const int64_t grain = kTaskValues / type.values;
    const auto task = [&](int64_t begin, int64_t end, int /*thread*/) {
      decode(begin, end - begin, output);
    };
    if (file->lazy()) return parallel_ranges(blocks, grain, task);
    for (int64_t at = 0; at < blocks; at += grain) task(at, std::min(blocks, at + grain), 0);
  }

  void decode(int64_t first, int64_t count, std::byte* output) const {
    const Memory raw = allocate_host(count * type.bytes);
    file->read(raw.data(), count * type.bytes, offset + first * type.bytes);
    const auto block = [&](int64_t i) { return raw.data<uint8_t>() + i * type.bytes; };
    const Memory scratch = allocate_host(count * (type.bits > 0 ? 2 : type.values) * sizeof(float));
    auto* floats = scratch.data<float>();
    if (type.bits == 0) {
      for (int64_t i = 0; i < count; ++i) type.expand(block(i), floats + i * type.values);
      return convert(floats, float32, reinterpret_cast<float16_t*>(output) + first * type.values,
                     float16, count * type.values);
    }
    auto* words = reinterpret_cast<uint32_t*>(output);
    for (int64_t i = 0; i < count; ++i) {
      type.repack(block(i), words + (first + i) * type.bits, floats[i], floats[count + i]);
    }
    auto* scales = reinterpret_cast<float16_t*>(words + blocks * type.bits);
    convert(floats, float32, scales + first, float16, count);
    convert(floats + count, float32, scales + blocks + first, float16, count);
  }

  std::shared_ptr<Reader> file;
  uint64_t offset;
  int64_t blocks;
  const BlockType& type;
};

}  // namespace

const BlockType* block_type(uint32_t code) {
  const auto* type = std::ranges::find(kBlockTypes, code, &BlockType::code);
  return type == std::end(kBlockTypes) ? nullptr : type;
}

std::vector<array> quantized_arrays(const std::shared_ptr<Reader>& file, uint64_t offset,
                                    const Shape& shape, const BlockType& type, Stream stream) {
  const int64_t blocks = extent_product(shape, 0, shape.size()) / type.values;
  const Decoder decoder{file, offset, blocks, type};
  if (type.bits == 0) return {read_array(*file, shape, float16, stream, decoder)};
  // The three are views of one buffer, so that the file is read once.
  const array packed = read_array(*file, {blocks * (type.bits + 1)}, uint32, stream, decoder);
  const auto part = [&](Dtype dtype, int64_t per_block, int64_t start) {
    Shape extents = shape;
    extents.back() = shape.back() / type.values * per_block;
    return make_array("load", Reinterpret{row_major_strides(extents), start}, extents, dtype,
                      stream, packed);
  };
  const int64_t scales = 2 * blocks * type.bits;
  return {part(uint32, type.bits, 0), part(float16, 1, scales), part(float16, 1, scales + blocks)};
}

}  // namespace wootz::io
