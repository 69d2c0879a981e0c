#pragma once

#include <fmt/compile.h>

#include <algorithm>
#include <bit>

#include "core/op.h"
#include "cuda/type_name.h"
#include "cuda/walk.h"

// The host's side of device/fold.cuh.
namespace wootz::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr int kFoldThreadBits = 8;
inline constexpr int kFoldThreads = 1 << kFoldThreadBits;

/// The logarithms of the sizes of a block of [depth, height, width] threads.
struct FoldBlock {
  /// For `columns` adjacent folds that could each keep `rows` threads busy. The block is at least
  /// `least_width` wide if it can be, and the folds get as many other threads as they can use.
  FoldBlock(int64_t rows, int64_t columns, int least_width) {
    const auto bits = [](int64_t count) {
      return static_cast<int>(std::bit_width<uint64_t>(count - 1));
    };
    width_bits = std::min(bits(columns), std::max(bits(least_width), kFoldThreadBits - bits(rows)));
    height_bits = std::min(bits(rows), kFoldThreadBits - width_bits);
  }

  int width() const { return 1 << width_bits; }
  int height() const { return 1 << height_bits; }
  int depth() const { return kFoldThreads >> (width_bits + height_bits); }

  int width_bits;
  int height_bits;
};

inline std::string fold_name(Op op, Dtype dtype) {
  return fmt::format(FMT_COMPILE("Fold<scalar::{}, {}>"), info(op).formula, type_name(dtype));
}

inline std::string fold_name(Reduce reduce, Dtype dtype, bool wide) {
  if (!reduce.position) return fold_name(reduce.op, dtype);
  return fmt::format(FMT_COMPILE("Find<scalar::{}, {}, {}>"), info(reduce.op).formula,
                     type_name(dtype), index_name(wide));
}

/// At least the size of that fold's Total, in whole words.
constexpr size_t total_bytes(Op op, Dtype dtype) {
  const bool widens = op == Op::LogAddExp || (op == Op::Add && dtype == complex64) ||
                      ((op == Op::Add || op == Op::Multiply) && dtype == float32);
  return std::max<size_t>(4, size_of(dtype)) * (widens ? 2 : 1);
}

}  // namespace wootz::cuda
