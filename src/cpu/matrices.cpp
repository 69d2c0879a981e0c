#include "cpu/matrices.h"

#include <array>

#include "core/threads.h"
#include "cpu/moves.h"

namespace wootz::cpu {

void transpose_matrices(size_t size, void* to, const void* from, int64_t count, int64_t height,
                        int64_t width) {
  constexpr int64_t kTileHeight = 256;
  constexpr int64_t kTileWidth = 32;
  constexpr int64_t kTaskElements = 1 << 15;
  const int64_t tile_height = std::min(height, kTileHeight);
  const int64_t tile_width = std::min(width, std::max(kTileWidth, 2048 / tile_height));
  std::array<int64_t, kTileHeight> offsets{};
  for (int64_t row = 0; row < tile_height; ++row) offsets[row] = row * width;
  const int64_t across = ceil_div(width, tile_width);
  const int64_t tiles = across * ceil_div(height, tile_height);
  const auto body = [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t matrix = tile / tiles * height * width;
      const int64_t row = tile % tiles / across * tile_height;
      const int64_t column = tile % across * tile_width;
      moves().transpose(
          size, static_cast<std::byte*>(to) + (matrix + column * height + row) * size, height,
          static_cast<const std::byte*>(from) + (matrix + row * width + column) * size,
          offsets.data(), std::min(tile_height, height - row),
          std::min(tile_width, width - column));
    }
  };
  parallel_ranges(count * tiles, kTaskElements / (tile_height * tile_width), body);
}

}  // namespace wootz::cpu
