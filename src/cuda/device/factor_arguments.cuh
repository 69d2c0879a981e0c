#pragma once

// What the host and the kernels of the Factor routine agree on.
namespace wootz::cuda::factoring {

/// A `Fault` holds the matrix's index and one of these.
enum class Defect { singular = 1, indefinite, not_finite, diverges };

/// A batch of m by n matrices, each of which one team of threads factors in a workspace of its own.
struct Batch {
  const void* a;
  const void* b;
  void* results[3];
  void* fault;
  void* workspaces;  ///< Null where they are in shared memory.
  long long count;
  int m;
  int n;
  int sides;    ///< The columns of a solve's right side, or of an inverse.
  int slab;     ///< How many of those a team takes. Each team factors the matrix for itself.
  int vectors;  ///< The columns of the longer set of vectors, or 0 for the values alone.
  int pitch;    ///< Of the workspace's matrix. It is odd, so both axes spread over the banks.
  int lists;    ///< Where the workspace's lists start, after the matrix.
  int size;     ///< Of a workspace, in elements.
  bool upper;
};

enum class Part { all, lower, upper };

/// A matrix of any strides in device memory.
struct Strided {
  constexpr Strided transposed() const { return {data, across, down}; }

  void* data;
  long long down;
  long long across;
};

/// A copy of a large matrix, with what else may be done on the way.
struct Move {
  Strided from;  ///< The identity, if its data is null.
  Strided to;
  long long rows;
  long long columns;
  Part part = Part::all;  ///< The rest is not read, and becomes zeros.
  bool conjugates = false;
  const double* factors = nullptr;   ///< For each column.
  const unsigned* places = nullptr;  ///< Where each row goes.
  void* fault = nullptr;  ///< If set, elements that are not finite are reported and become zeros.
  long long index = 0;    ///< Of the matrix in its batch.
};

constexpr int tile_side(long long element_bytes) { return element_bytes > 8 ? 32 : 64; }

constexpr int triangle_order(long long element_bytes) { return element_bytes > 4 ? 128 : 256; }

/// Some columns of a row-major matrix, from the diagonal down.
struct Panel {
  void* a;
  long long pitch;
  int rows;
  int columns;
};

/// What the LU of a panel does to the rows.
struct Swaps {
  long long* pivots;  ///< The whole matrix's, counting from 1.
  int* sources;       ///< Within the panel: the row that ends at each of the top ones,
  int* targets;       ///< and where each of those ends.
  long long first;    ///< The panel's first column.
};

inline constexpr int kPanelWarps = 16;
inline constexpr int kSpreadThreads = 64;
inline constexpr int kGlueThreads = 256;
/// The elements that a block takes when matrices are scaled.
inline constexpr int kScaledChunk = 8192;
inline constexpr int kCrossThreads = 384;
inline constexpr int kCrossSteps = 4;

}  // namespace wootz::cuda::factoring
