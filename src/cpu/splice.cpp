#include "core/routines/splice.h"

#include <array>
#include <cstring>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/stages.h"
#include "cpu/tile_program.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/splice.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The next tile's source arrives while this one is streamed out.
constexpr int64_t kAhead = 4 << 10;

// Each line moves in words of one size, the last of which overlaps, so a short line has no tail.
template <int64_t word>
HWY_INLINE void copy_words(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch,
                           int64_t bytes, int64_t lines) {
  if constexpr (word > 1) {
    if (bytes < word) return copy_words<word / 2>(to, to_pitch, from, from_pitch, bytes, lines);
  }
  const hn::CappedTag<uint8_t, word> d;
  const int64_t last = bytes - word;
  if (last <= word) {
    for (; lines > 0; --lines, to += to_pitch, from += from_pitch) {
      hn::StoreU(hn::LoadU(d, from), d, to);
      if (last > 0) hn::StoreU(hn::LoadU(d, from + last), d, to + last);
    }
    return;
  }
  for (; lines > 0; --lines, to += to_pitch, from += from_pitch) {
    hn::StoreU(hn::LoadU(d, from), d, to);
    const auto aligned = static_cast<int64_t>(word - reinterpret_cast<uintptr_t>(to) % word);
    for (int64_t i = aligned; i < last; i += word) {
      __builtin_prefetch(from + i + kAhead);
      hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    }
    __builtin_prefetch(from + last + kAhead);
    hn::StoreU(hn::LoadU(d, from + last), d, to + last);
  }
}

template <int inputs, class T>
int64_t interleave_words(T* to, const std::byte* const* from, int64_t lines) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const T* in[inputs];
  for (int k = 0; k < inputs; ++k) in[k] = reinterpret_cast<const T*>(from[k]);
  int64_t i = 0;
  for (; i + kLanes <= lines; i += kLanes) {
    const auto at = [&](int k) HWY_ATTR { return hn::LoadU(d, in[k] + i); };
    if constexpr (inputs == 2) hn::StoreInterleaved2(at(0), at(1), d, to + 2 * i);
    if constexpr (inputs == 3) hn::StoreInterleaved3(at(0), at(1), at(2), d, to + 3 * i);
    if constexpr (inputs == 4) hn::StoreInterleaved4(at(0), at(1), at(2), at(3), d, to + 4 * i);
  }
  return i;
}

}  // namespace

// Pitches are in bytes.
void copy_lines(std::byte* to, int64_t to_pitch, const std::byte* from, int64_t from_pitch,
                int64_t bytes, int64_t lines) {
  copy_words<hn::MaxLanes(hn::ScalableTag<uint8_t>())>(reinterpret_cast<uint8_t*>(to), to_pitch,
                                                       reinterpret_cast<const uint8_t*>(from),
                                                       from_pitch, bytes, lines);
}

// Joins 2 to 4 inputs whose lines are one word of `size` bytes. Returns how many lines it wrote,
// which are whole vectors.
int64_t interleave(std::byte* to, const std::byte* const* from, size_t inputs, size_t size,
                   int64_t lines) {
  return visit_size(size, [&]<class T>(T) {
    auto* out = reinterpret_cast<T*>(to);
    if (inputs == 2) return interleave_words<2>(out, from, lines);
    return inputs == 3 ? interleave_words<3>(out, from, lines)
                       : interleave_words<4>(out, from, lines);
  });
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(copy_lines);
HWY_EXPORT(interleave);

namespace {

constexpr int64_t kTaskBytes = 128 << 10;
// Each piece is written to all the lines of a tile in turn, so the tile stays in the L1 cache.
constexpr int64_t kTileBytes = 4 << 10;

void copy(std::byte* to, int64_t to_pitch, const std::byte* from, int64_t from_pitch, int64_t bytes,
          int64_t lines) {
  HWY_DYNAMIC_DISPATCH(copy_lines)(to, to_pitch, from, from_pitch, bytes, lines);
}

// Calls `write(to, first, lines)` for tiles of the output's lines, which are `pitch` bytes long.
void write_tiles(std::byte* out, int64_t count, int64_t pitch,
                 absl::FunctionRef<void(std::byte*, int64_t, int64_t)> write) {
  const int64_t height = std::max<int64_t>(1, kTileBytes / pitch);
  const bool streams = pitch <= kTileBytes && 2 * count * pitch > kCachedBytes;
  const int64_t grain = height * ceil_div(kTaskBytes, height * pitch);
  parallel_ranges(count, grain, [&](int64_t first, int64_t end, int /*thread*/) {
    alignas(64) std::byte tile[kTileBytes];
    for (; first < end; first += height) {
      const int64_t lines = std::min(height, end - first);
      write(streams ? tile : out + first * pitch, first, lines);
      if (streams) moves().stream(out + first * pitch, tile, lines * pitch);
    }
    if (streams) moves().end_streams();
  });
}

// The rest of the piece that holds an index.
Splice::Piece piece_from(const Splice::Pieces& pieces, int64_t index) {
  const Splice::Piece* piece = pieces.begin();
  for (; index >= piece->count; ++piece) index -= piece->count;
  return {piece->start + index * piece->step, piece->count - index, piece->step};
}

// A line is the last axis that changes, with all that follows it.
class Rebuilder {
 public:
  Rebuilder(const Stage& stage, const Shape& source, const Splice::Rebuild& work)
      : shape_(stage.shape),
        axes_(work.axes),
        last_(axes_.size() - 1),
        source_(stage.inputs[0].data),
        strides_(row_major_strides(source)) {
    const size_t size = size_of(stage.outputs[0].dtype);
    for (int64_t& stride : strides_) stride *= static_cast<int64_t>(size);
    for (const Splice::Piece& piece : axes_[last_]) {
      placed_.push_back({piece, pitch_});
      pitch_ += piece.count * strides_[last_];
    }
    // The widest piece brings a tile into the cache fastest.
    std::ranges::sort(placed_, std::greater(), [](const Placed& each) { return each.piece.count; });
    visit_size(size, [&]<class T>(T value) {
      std::memcpy(&value, &work.fill, sizeof value);
      if (stage.inputs.size() > 1) std::memcpy(&value, stage.inputs[1].data, sizeof value);
      fills_.fill(value * (~uint64_t{0} / static_cast<T>(~T{0})));
    });
  }

  int64_t pitch() const { return pitch_; }

  void write(std::byte* to, int64_t line, int64_t lines) const {
    const int64_t height = shape_[last_ - 1];
    for (int64_t plane = line / height, at = line % height; lines > 0; ++plane, at = 0) {
      const std::byte* origin = plane_source(plane);
      while (at < height && lines > 0) {
        const auto [start, left, step] = piece_from(axes_[last_ - 1], at);
        const int64_t count = std::min(left, lines);
        if (origin == nullptr || start < 0) {
          fill(to, count * pitch_, 1);
        } else {
          write_pieces(to, origin + start * strides_[last_ - 1], step * strides_[last_ - 1], count);
        }
        to += count * pitch_;
        at += count;
        lines -= count;
      }
    }
  }

 private:
  struct Placed {
    Splice::Piece piece;
    int64_t offset;  // In a line of the output.
  };

  const std::byte* plane_source(int64_t plane) const {
    const std::byte* origin = source_;
    for (size_t axis = last_ - 1; axis-- > 0; plane /= shape_[axis]) {
      const int64_t start = piece_from(axes_[axis], plane % shape_[axis]).start;
      if (start < 0) return nullptr;
      origin += start * strides_[axis];
    }
    return origin;
  }

  void write_pieces(std::byte* line, const std::byte* from, int64_t from_pitch,
                    int64_t lines) const {
    const int64_t cell = strides_[last_];
    for (const auto& [piece, offset] : placed_) {
      const auto [start, count, step] = piece;
      std::byte* to = line + offset;
      if (start < 0) {
        fill(to, count * cell, lines);
      } else if (step == 1) {
        copy(to, pitch_, from + start * cell, from_pitch, count * cell, lines);
      } else if (count < lines) {
        for (int64_t i = 0; i < count; ++i) {
          copy(to + i * cell, pitch_, from + (start + i * step) * cell, from_pitch, cell, lines);
        }
      } else {
        for (int64_t i = 0; i < lines; ++i) {
          copy(to + i * pitch_, cell, from + i * from_pitch + start * cell, step * cell, cell,
               count);
        }
      }
    }
  }

  void fill(std::byte* to, int64_t bytes, int64_t lines) const {
    constexpr int64_t kRun = sizeof fills_;
    for (int64_t done = 0; done < bytes; done += kRun) {
      copy(to + done, pitch_, reinterpret_cast<const std::byte*>(fills_.data()), 0,
           std::min(kRun, bytes - done), lines);
    }
  }

  const Shape& shape_;
  const std::vector<Splice::Pieces>& axes_;
  size_t last_;
  const std::byte* source_;
  Strides strides_;  // In bytes.
  SmallVector<Placed, Splice::kMost> placed_;
  int64_t pitch_ = 0;
  std::array<uint64_t, 64> fills_{};
};

void run(const Stage& stage, const RoutineStage& call, const Splice::Rebuild& work) {
  const Rebuilder rebuilder(stage, call.shapes[0], work);
  write_tiles(stage.outputs[0].data, extent_product(stage.shape, 0, work.axes.size() - 1),
              rebuilder.pitch(), [&](std::byte* to, int64_t first, int64_t lines) {
                rebuilder.write(to, first, lines);
              });
}

void run(const Stage& stage, const RoutineStage& call, const Splice::Join& work) {
  const auto line_bytes = [&](const Shape& shape) {
    return extent_product(shape, work.axis, shape.size()) *
           static_cast<int64_t>(size_of(stage.outputs[0].dtype));
  };
  SmallVector<int64_t, Splice::kMost> widths;
  for (const Shape& shape : call.shapes) widths.push_back(line_bytes(shape));
  const int64_t word = widths[0];
  const bool interleaves = widths.size() <= 4 && word <= 8 && 8 % word == 0 &&
                           std::ranges::count(widths, word) == std::ssize(widths);
  const int64_t pitch = line_bytes(stage.shape);
  const auto write = [&](std::byte* to, int64_t first, int64_t lines) {
    const std::byte* from[Splice::kMost];
    for (size_t i = 0; i < widths.size(); ++i) from[i] = stage.inputs[i].data + first * widths[i];
    const int64_t done =
        interleaves ? HWY_DYNAMIC_DISPATCH(interleave)(to, from, widths.size(), word, lines) : 0;
    to += done * pitch;
    for (size_t i = 0; i < widths.size(); to += widths[i++]) {
      copy(to, pitch, from[i] + done * widths[i], widths[i], widths[i], lines - done);
    }
  };
  write_tiles(stage.outputs[0].data, extent_product(stage.shape, 0, work.axis), pitch, write);
}

}  // namespace

void run(const Stage& stage, const RoutineStage& call, const Splice& work) {
  std::visit([&](const auto& form) { run(stage, call, form); }, work.form);
}

}  // namespace wootz::cpu
#endif
