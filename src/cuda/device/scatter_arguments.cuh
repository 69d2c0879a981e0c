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

/// With `flat`, outer and inner are 1. With `dense`, both operands also have the stride 1.
enum class Layout : unsigned char { any, flat, dense };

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
inline constexpr int kMaxWindow = 0xFFFF;
inline constexpr int kMaxSumWindow = 20 * kBinThreads;

/// Updates go into bins this many at a time, and records are stored in groups of as many.
inline constexpr int kQuad = 4;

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

/// Updates as records of a bin and a payload. Each tile of them is sorted into runs, one for each
/// window of the target, and a window's runs are its bucket. One block writes a chunk of tiles. A
/// bucket longer than `piece` is split between blocks, at the borders of chunks.
struct Buckets {
  void* bins;              ///< [tiles, pitch] quads.
  void* payloads;          ///< The same.
  unsigned short* runs;    ///< [tiles, buckets + 1]: the quad where each run starts in its tile.
  unsigned* chunk_sizes;   ///< [chunks, buckets]: the records that each chunk gives each bucket.
  unsigned* chunk_starts;  ///< [chunks + 1, buckets]: their running sums.
  unsigned* splits;        ///< [buckets + 1]: the pieces of the split buckets before each.
  void* partials;          ///< [max_splits, width].
  Divisor by_width;
  int width;
  int buckets;
  int tiles;
  int pitch;
  int chunks;
  int chunk_tiles;
  int piece;
  int max_splits;
  int staged_runs;  ///< How many runs a block lists in shared memory at once. A power of two.
};

/// Rows of updates in the order of their keys, which are the target's rows. A block takes a piece
/// of that order and a tile of the columns. `lanes` threads share a row, for `span` rows.
struct Segments {
  void* keys;  ///< By position. A bad index has the key after the last row.
  const void* order;
  /// [2, pieces]: each piece's first key; then that of a segment which starts in it and goes on
  /// after it, or -1.
  long long* edge_keys;
  void* edge_folds;  ///< [2, pieces, columns]: the piece's fold of those segments.
  long long pieces;
  long long columns;
  long long column_stride;
  int tiles;
  int lanes;
  int span;
};

}  // namespace wootz::cuda::scatter
