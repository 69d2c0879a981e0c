#pragma once

#include "wootz/files.h"

// GGUF's quantized tensors: rows cut into blocks, each with its own scales.
namespace wootz::io {

struct BlockType {
  uint32_t code;
  int64_t values;  ///< In one block.
  int64_t bytes;
  /// For a type that loads as float16.
  void (*expand)(const uint8_t* block, float* values) = nullptr;
  /// For a type that stays packed: its `bits` words, in which value i starts at bit i * bits, and
  /// what makes a value of each: scale * q + bias.
  void (*repack)(const uint8_t* block, uint32_t* words, float& scale, float& bias) = nullptr;
  int bits = 0;
};

/// Null for a type that is not quantized, or not supported.
const BlockType* block_type(uint32_t code);

/// The tensor at `offset`, which has been checked to lie in the file and to have rows of whole
/// blocks: its words, scales and biases if it stays packed, else its values in float16.
std::vector<array> quantized_arrays(const std::shared_ptr<Reader>& file, uint64_t offset,
                                    const Shape& shape, const BlockType& type, Stream stream);

}  // namespace wootz::io
