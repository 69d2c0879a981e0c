#pragma once

#include "scalar/types.h"

// What the host and the sort kernels agree on. Rows are dense. Where there is a `first`, only the
// results from that position on are stored, in rows of `length - first`.
namespace wootz::cuda::sort {

inline constexpr int kWarp = 32;

/// Each thread of the network holds 2^5 slots, and a row has at most 2^14.
inline constexpr int kThreadLevels = 5;
inline constexpr int kWarpLevels = 10;
inline constexpr int kMaxLevels = 14;
inline constexpr int kSlots = 1 << kThreadLevels;

/// Where a warp finds its slots in global memory, which it takes kWarp at a step.
struct Walk {
  int first;
  int offsets[kSlots];  ///< Of each step from the first, in elements.
};

struct BlockArguments {
  const void* input;
  void* output;
  int64_t rows;
  int length;
  int levels;           ///< A row takes 2^levels slots.
  uint32_t row_starts;  ///< A bit for step 0, and for each step that starts a row.
  Walk load;
  Walk store;
};

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;
inline constexpr int kSideBits = 2;
inline constexpr int kSides = 1 << kSideBits;
inline constexpr int kPivotBits = 11;
inline constexpr int kPivotBins = 1 << kPivotBits;

/// The kernels that only read go over a row in aligned vectors, a few for each thread at a time.
inline constexpr int kVectorBytes = 16;
inline constexpr int kVectorsInFlight = 4;
inline constexpr int kReadThreads = 256;

/// Rows cut into chunks, one for each block.
struct Chunks {
  const void* input;
  int64_t length;
  int64_t vectors;  ///< In a chunk: a multiple of kReadThreads * kVectorsInFlight.
  uint32_t count;   ///< In a row.
};

struct CountArguments {
  Chunks chunks;
  void* totals;  ///< [rows, bytes of a key, kDigits], zeroed.
};

/// The range of keys that holds the wanted element of a row. All zeros to begin with.
struct Pivot {
  uint64_t low;
  uint64_t high;
  uint32_t arrived;  ///< How many blocks have added their counts in this round.
};

struct PivotArguments {
  Chunks chunks;
  Pivot* pivots;
  void* totals;  ///< [rows, kSides], zeroed: how many keys are below the range, and in it.
  void* bins;    ///< [rows, kPivotBins], zeroed.
  int64_t rank;
  int shift;  ///< This round settles the `bits` bits of the key from this one up.
  int bits;
};

inline constexpr int kPassThreads = 256;
inline constexpr int kPassBlocks = 2;  ///< On a multiprocessor.

/// What a pass orders by, and what it stores.
enum class Role : uint8_t {
  values,  ///< The digit of the key at `shift`. Elements keep their bits.
  keys,    ///< The key's lowest digit. It stores the rest of the key.
  sides,   ///< Whether the key is below the row's pivot, in its range, or above.
};

/// Where a pass gets the elements' positions in the input row.
enum class Source : uint8_t { none, implied, loaded };

struct PassArguments {
  const void* words;
  const void* positions;
  void* out_words;
  void* out_positions;
  const void* totals;  ///< How often each digit occurs in a row.
  const Pivot* pivots;
  void* links;       ///< [rows, tiles, digits], zeroed before pass 0 and kept for later ones.
  uint32_t* ticket;  ///< Zeroed.
  int64_t length;
  int64_t first;
  int64_t size;    ///< Of all rows.
  int64_t ahead;   ///< How many elements beyond its tile a block prefetches.
  uint32_t tiles;  ///< In a row.
  int totals_per_row;
  int pass;
  int shift;  ///< Of the digit for Role::values, else of a position that is packed into the word.
};

/// The longest side that a partition sorts, counting the pivot.
inline constexpr int kMaxSide = 1025;

struct SideArguments {
  const void* input;
  void* output;
  int64_t length;
  int64_t start;
  int count;
};

/// Rows cut into segments of `lanes` aligned vectors, a power of two up to kWarp.
struct SegmentArguments {
  const void* input;
  void* output;
  const void* chosen;  ///< [rows, per_row] segment numbers, for the gather.
  int64_t rows;
  int64_t length;
  int64_t per_row;  ///< Segments in a row of the output.
  int lanes;
};

}  // namespace wootz::cuda::sort
