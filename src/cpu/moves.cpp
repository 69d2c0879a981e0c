#include "cpu/moves.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/moves.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kLine = 64;

// A constant stride lets the compiler use vector loads and shuffles.
template <int64_t stride, class T>
HWY_INLINE void read_runs(T* tile, const T* memory, Runs runs) {
  for (size_t run = 0; run < runs.runs; ++run, tile += runs.length) {
    const T* from = memory + runs.starts[run];
#pragma omp simd
    for (int64_t i = 0; i < static_cast<int64_t>(runs.length); ++i) tile[i] = from[i * stride];
  }
}

// Copies each run in pieces of one size, the last of which overlaps, so a short run has no tail.
template <size_t piece>
void copy_runs(std::byte* tile, const std::byte* memory, Runs runs, size_t size) {
  const size_t bytes = runs.length * size;
  if constexpr (piece > 1) {
    if (bytes < piece) return copy_runs<piece / 2>(tile, memory, runs, size);
  }
  const auto copy = [](std::byte* to, const std::byte* from) HWY_ATTR {
    const hn::CappedTag<uint8_t, piece> d;
    hn::StoreU(hn::LoadU(d, reinterpret_cast<const uint8_t*>(from)), d,
               reinterpret_cast<uint8_t*>(to));
  };
  for (size_t run = 0; run < runs.runs; ++run, tile += bytes) {
    const std::byte* from = memory + runs.starts[run] * static_cast<int64_t>(size);
    for (size_t done = 0; done < bytes - piece; done += piece) copy(tile + done, from + done);
    copy(tile + bytes - piece, from + bytes - piece);
  }
}

// Each run is written in whole vectors. The excess of a short one is overwritten by the next.
template <class T>
void repeat_runs(T* tile, const T* memory, Runs runs) {
  const hn::ScalableTag<T> d;
  const size_t lanes = hn::Lanes(d);
  const T* const end = tile + runs.runs * runs.length;
  for (; runs.runs > 0 && tile + lanes <= end; --runs.runs, tile += runs.length) {
    const auto value = hn::Set(d, memory[*runs.starts++]);
    hn::StoreU(value, d, tile);
    if (runs.length <= lanes) continue;
    const size_t aligned = lanes - reinterpret_cast<uintptr_t>(tile) / sizeof(T) % lanes;
    for (size_t i = aligned; i < runs.length - lanes; i += lanes) hn::StoreU(value, d, tile + i);
    hn::StoreU(value, d, tile + runs.length - lanes);
  }
  read_runs<0>(tile, memory, runs);
}

template <class T>
void read_typed(T* tile, const T* memory, Runs runs) {
  if (runs.length == 1) {
#pragma GCC unroll 4
    for (size_t i = 0; i < runs.runs; ++i) tile[i] = memory[runs.starts[i]];
    return;
  }
  if (runs.stride == 1 && HWY_TARGET != HWY_SCALAR) {
    return copy_runs<hn::MaxLanes(hn::ScalableTag<uint8_t>())>(
        reinterpret_cast<std::byte*>(tile), reinterpret_cast<const std::byte*>(memory), runs,
        sizeof(T));
  }
  if (runs.stride == 0) return repeat_runs(tile, memory, runs);
  if (runs.stride == -1) return read_runs<-1>(tile, memory, runs);
  if (runs.stride == 2) return read_runs<2>(tile, memory, runs);
  for (size_t run = 0; run < runs.runs; ++run, tile += runs.length) {
    const T* from = memory + runs.starts[run];
#pragma GCC unroll 4
    for (size_t i = 0; i < runs.length; ++i) tile[i] = from[static_cast<int64_t>(i) * runs.stride];
  }
}

template <class T>
void write_typed(T* memory, const T* tile, Runs runs) {
  if (runs.length == 1) {
#pragma GCC unroll 4
    for (size_t i = 0; i < runs.runs; ++i) memory[runs.starts[i]] = tile[i];
    return;
  }
  for (size_t run = 0; run < runs.runs; ++run, tile += runs.length) {
    T* to = memory + runs.starts[run];
    if (runs.stride == 1) {
      std::memcpy(to, tile, runs.length * sizeof(T));
      continue;
    }
    for (size_t i = 0; i < runs.length; ++i) to[static_cast<int64_t>(i) * runs.stride] = tile[i];
  }
}

#if HWY_TARGET != HWY_SCALAR
// A vector whose b-th 16 bytes come from `memory + offsets[b * side]`.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* memory, const int64_t* offsets) {
  if constexpr (hn::MaxLanes(D()) * sizeof(T) == 16) {
    return hn::LoadU(d, memory + offsets[0]);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, memory, offsets + hn::MaxLanes(half)),
                       load_blocks(half, memory, offsets));
  }
}

// Each 16 bytes of a vector belong to a square of that side, which perfect shuffles transpose. The
// last squares overlap.
template <class D, class T>
void transpose_squares(D d, T* panel, size_t pitch, const T* memory, const int64_t* offsets,
                       size_t count, size_t rows) {
  constexpr size_t kSide = 16 / sizeof(T);
  constexpr size_t kWidth = hn::MaxLanes(D());
  constexpr size_t kAhead = 32;
  for (size_t next_column = 0; next_column < count; next_column += kWidth) {
    const size_t column = std::min(next_column, count - kWidth);
    for (size_t i = column + kAhead; i < std::min(count, column + kAhead + kWidth); ++i) {
      for (size_t row = 0; row < rows; row += kLine / sizeof(T)) {
        __builtin_prefetch(memory + offsets[i] + row);
      }
      __builtin_prefetch(memory + offsets[i] + rows - 1);
    }
    for (size_t next_row = 0; next_row < rows; next_row += kSide) {
      const size_t row = std::min(next_row, rows - kSide);
      hn::Vec<D> square[2][kSide];
#pragma GCC unroll 16
      for (size_t i = 0; i < kSide; ++i) {
        square[0][i] = load_blocks(d, memory + row, offsets + column + i);
      }
      size_t now = 0;
#pragma GCC unroll 4
      for (size_t round = 1; round < kSide; round *= 2, now ^= 1) {
#pragma GCC unroll 8
        for (size_t i = 0; i < kSide / 2; ++i) {
          const auto a = square[now][i];
          const auto b = square[now][i + kSide / 2];
          square[now ^ 1][2 * i] = hn::InterleaveLower(d, a, b);
          square[now ^ 1][2 * i + 1] = hn::InterleaveUpper(d, a, b);
        }
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < kSide; ++i) {
        hn::StoreU(square[now][i], d, panel + (row + i) * pitch + column);
      }
    }
  }
}
#endif

template <class T>
void transpose_typed(T* panel, size_t pitch, const T* memory, const int64_t* offsets, size_t count,
                     size_t rows) {
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<T, 16> wide;
  if (std::min(rows, count) >= 16 / sizeof(T)) {
    if (count < hn::Lanes(wide)) {
      return transpose_squares(hn::Full128<T>(), panel, pitch, memory, offsets, count, rows);
    }
    return transpose_squares(wide, panel, pitch, memory, offsets, count, rows);
  }
#endif
  for (size_t row = 0; row < rows; ++row) {
    read_typed(panel + row * pitch, memory + row, {offsets, count, 1, 0});
  }
}

void read(size_t size, void* tile, const void* memory, const Runs& runs) {
  visit_size(size, [&]<class T>(T) {
    read_typed(static_cast<T*>(tile), static_cast<const T*>(memory), runs);
  });
}

void write(size_t size, void* memory, const void* tile, const Runs& runs) {
  visit_size(size, [&]<class T>(T) {
    write_typed(static_cast<T*>(memory), static_cast<const T*>(tile), runs);
  });
}

void transpose(size_t size, void* panel, size_t pitch, const void* memory, const int64_t* offsets,
               size_t count, size_t rows) {
  visit_size(size, [&]<class T>(T) {
    transpose_typed(static_cast<T*>(panel), pitch, static_cast<const T*>(memory), offsets, count,
                    rows);
  });
}

// Only whole cache lines are streamed.
void stream(void* memory, const void* tile, size_t bytes) {
  const hn::ScalableTag<uint8_t> d;
  auto* to = static_cast<uint8_t*>(memory);
  const auto* from = static_cast<const uint8_t*>(tile);
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % kLine);
  const size_t end = head + (bytes - head) / kLine * kLine;
  if (head > 0) std::memcpy(to, from, head);
#pragma GCC unroll 4
  for (size_t i = head; i < end; i += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + i), d, to + i);
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

void end_streams() { hwy::FlushStream(); }

Moves target_moves() { return {read, write, transpose, stream, end_streams}; }

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(target_moves);

const Moves& moves() {
  static const Moves chosen = HWY_DYNAMIC_DISPATCH(target_moves)();
  return chosen;
}

}  // namespace wootz::cpu
#endif
