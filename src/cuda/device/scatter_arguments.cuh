#pragma once

#include "cuda/device/divisor.cuh"

// What the host and the scatter kernels agree on. It is for host C++ and NVRTC alike.
namespace wootz::cuda::scatter {

/// Updates over [outer, count, inner], and a dense target of [outer, slots, inner]. A position is
/// a row-major index into the first, and a slot into the second.
struct Operands {
  const void* indices;
  const void* updates;
  void* target;
  void* fault;
  long long outer;
  long long count;
  long long inner;
  long long slots;
  long long index_strides[3];
  long long update_strides[3];
};

inline constexpr int kWarp = 32;
inline constexpr int kDirectThreads = 256;
inline constexpr int kDirectItems = 4;
inline constexpr int kBinThreads = 1024;
inline constexpr int kBinItems = 8;
inline constexpr int kSegmentThreads = 256;
inline constexpr int kMaxSegmentPiece = 2048;

/// The most updates that one block may fold into its bins: an exact sum has 20 spare bits.
inline constexpr int kMaxPiece = 1 << 20;
/// A window's bins are counted in 16 bits, and a thread keeps sums for a bounded number of them.
inline constexpr int kMaxWindow = 1 << 16;
inline constexpr int kMaxSumWindow = 20 * kBinThreads;

/// The 32-bit words of the exact sum of floats of this many bytes.
constexpr int sum_words(int bytes) { return bytes == 8 ? 5 : 3; }

struct NoArguments {};

/// Bins that are filled straight from the operands. A group is a run of planes (values of the outer
/// axis). Each block takes one window of a group's slots and one piece of its updates.
struct Windows {
  void* partials;  ///< [pieces, all slots], where there are several pieces.
  long long group_updates;
  long long group_slots;
  int windows;
  int width;
  int pieces;
  int copies;  ///< Of each bin, among which the lanes of a warp spread. A power of two.
};

/// Updates sorted into buckets, one for each window of the target. A bucket holds a run from each
/// chunk of the updates, in chunk order. A bucket longer than `piece` is split between blocks.
struct Buckets {
  unsigned* runs;    ///< [chunks + 1, buckets]: where each run starts in its bucket, then the size.
  unsigned* starts;  ///< [buckets]: where each bucket starts in the records.
  unsigned* splits;  ///< [buckets + 1]: the pieces of the split buckets before each.
  unsigned short* bins;
  void* payloads;
  void* partials;  ///< [max_splits, width].
  Divisor by_width;
  int buckets;
  int width;
  int chunks;
  int chunk;
  int piece;
  int max_splits;
};

/// Rows of updates in the order of their keys, which are the target's rows. A block takes a piece
/// of that order and a tile of the columns. `lanes` threads share a row, for `span` rows.
struct Segments {
  void* keys;  ///< By position. A bad index has the key after the last row.
  const void* order;
  void* sorted_keys;  ///< Null where there are no shares.
  void* shares;       ///< [pieces, columns]: each piece's fold of a segment that began before it.
  long long columns;
  long long column_stride;
  int tiles;
  int lanes;
  int span;
};

}  // namespace wootz::cuda::scatter
