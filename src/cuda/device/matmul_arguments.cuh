#pragma once

#include "cuda/device/divisor.cuh"
#include "cuda/device/fault.cuh"

// The arguments of the kernels for matrix products, for host C++ and NVRTC alike.
namespace wootz::cuda {

inline constexpr int kMaxBatchAxes = 4;
inline constexpr int kMatmulThreads = 256;
/// One thread for each matrix that the indices can pick.
inline constexpr int kGroupingThreads = 1024;

/// Indices that choose among `count` matrices, which are `stride` elements apart.
struct Picks {
  enum class Type { int32, uint32, int64 };
  void* indices = nullptr;
  Type type = Type::int32;
  long long count = 0;  ///< 0 if there are no indices.
  long long stride = 0;
};

/// One matrix for each item of a batch. Strides are in elements, and may be 0 or negative.
struct Matrices {
  void* data = nullptr;
  long long row_stride = 0;
  long long column_stride = 1;
  long long batch_strides[kMaxBatchAxes] = {};  ///< With picks, these step through the indices.
  Picks picks = {};
};

/// `c = alpha * a @ b + beta * addend` for each item of a batch, where `a` is [m, k] and `b` is
/// [k, n]. The addend is not read if `beta` is 0. It may be `c` itself.
struct Gemm {
  long long m;
  long long n;
  long long k;
  Matrices a;
  Matrices b;
  Matrices c;
  Matrices addend = {};
  double alpha = 1;
  double beta = 0;
  int rank = 0;
  long long batch[kMaxBatchAxes] = {1, 1, 1, 1};  ///< Innermost first.
  bool segmented = false;
  const long long* segments = nullptr;  ///< For each item, the range of k to sum over.
  Fault* fault = nullptr;               ///< For picks and segments.

  long long items() const { return batch[0] * batch[1] * batch[2] * batch[3]; }
};

/// Row y of the grid sums `depth` terms, from `y * depth` on. If there are several such parts,
/// their sums go to a dense [parts, items, m, n], which another kernel merges.
struct Parts {
  long long depth;
  void* sums;
};

/// Teams of 2^`lane_bits` threads take a few columns of the result each.
struct Teams {
  int lane_bits;
  long long per_item;
};

/// Rows of `a` that meet the same matrix of `b`. Row r of the grouped order is row `r % m` of item
/// `order[r / m]`.
struct Group {
  int matrix;
  int first;
  int rows;
};
struct Grouping {
  int* order;
  Group* groups;
  int count;  ///< Those that are not needed have no rows.
  int most_rows;
};

/// How a block moves small matrices to or from shared memory. Each thread keeps one place in a
/// line, so a step costs only additions. Offsets count from the block's first item.
struct Sweep {
  struct Steps {
    int item;
    int line;
    int place;
  };
  Divisor length;
  Divisor lines_per_pass;
  int items_per_pass;
  int lines;
  Steps global;
  Steps shared;
};

/// A block takes `items` whole products. In shared memory, their `a` start at byte 0.
struct Stacks {
  int items;
  int b_start;
  int c_start;
  Divisor down;    ///< The threads that share the rows of one product,
  Divisor across;  ///< and its columns.
  Sweep a;
  Sweep b;
  Sweep c;
  Sweep::Steps addend;
  int a_pitch;
  int b_pitch;
};

/// Copies `lines` lines of `length` elements to the corner of a dense [padded_lines, packs] of
/// 16-byte packs, and fills the rest with zeros. Row y of the grid takes item y.
struct Padding {
  const void* from;
  void* to;
  long long item_stride;
  long long line_stride;
  long long lines;
  long long length;
  long long padded_lines;
  Divisor packs;
};

}  // namespace wootz::cuda
