#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "core/threads.h"
#include "cuda/device/sort_arguments.cuh"
#include "cuda/launcher.h"
#include "scalar/order.h"

// The steps that the GPU's sort family is composed of. Each kernel is a class of
// src/cuda/device/sort_*.cuh, compiled on first use for a dtype and never for a length.
namespace wootz::cuda::sort {

/// Dense rows on the device.
struct Rows {
  const void* data;
  Dtype dtype;
  int64_t count;
  int64_t length;

  size_t width() const { return size_of(dtype); }
};

/// Where the results of each row go: dense, from position `first` of the row's order on.
struct Target {
  void* data;
  /// The bytes of each position to store, or 0 to store the elements.
  size_t index_bytes = 0;
  int64_t first = 0;

  bool indices() const { return index_bytes != 0; }
};

/// Whether one block sorts such a row.
bool fits_block(const Launcher& launcher, const Rows& rows);
void block_sort(Launcher& launcher, const Rows& rows, const Target& target);

/// Sorts whole rows of any length.
void radix_sort(Launcher& launcher, const Rows& rows, const Target& target);

/// Orders each row into the elements before, equal to and after the one at `rank` of its sort. Each
/// part keeps the input's order, so that element lands at `rank`.
void radix_split(Launcher& launcher, const Rows& rows, int64_t rank, const Target& target);

/// The unsigned dtype of at least `bits` bits.
constexpr Dtype unsigned_dtype(size_t bits) {
  return bits <= 16 ? (bits <= 8 ? uint8 : uint16) : (bits <= 32 ? uint32 : uint64);
}

/// The device's unsigned integer of that size, in a kernel's name.
inline std::string word_name(size_t bytes) { return fmt::format("wootz::uint{}_t", 8 * bytes); }

/// The device's order of a dtype, in a kernel's name.
inline std::string order_name(Dtype dtype) {
  return fmt::format("Order<{}, Encoding({})>", word_name(size_of(dtype)),
                     static_cast<int>(order::encoding_of(dtype)));
}

/// Runs the class `kernel` of the header sort_`family`.cuh. A block takes at least 512 bytes, so
/// the grid's limit of 2^31 blocks is beyond any GPU's memory.
template <class Arguments>
void launch(Launcher& launcher, std::string_view family, std::string_view kernel, int64_t blocks,
            int64_t threads, size_t shared_bytes, const Arguments& arguments) {
  const std::string source = fmt::format(
      "#include \"cuda/device/sort_{}.cuh\"\n"
      "using namespace wootz::cuda::sort;\n"
      "using Kernel = {};\n"
      "extern \"C\" __global__ void __launch_bounds__(Kernel::kThreads, Kernel::kBlocks)\n"
      "kernel(const __grid_constant__ Kernel::Arguments arguments) {{ Kernel::run(arguments); }}\n",
      family, kernel);
  const Grid grid{static_cast<unsigned>(blocks), static_cast<unsigned>(threads), shared_bytes};
  launcher.launch(source, grid, arguments);
}

}  // namespace wootz::cuda::sort
