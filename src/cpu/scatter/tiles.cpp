#include "cpu/scatter/tiles.h"

#include "cpu/scatter/locate.h"

namespace wootz::cpu::scatter {
namespace {

// The axis along which the indices are dense enough for the vector loops, if there is one.
enum class Run : uint8_t { none, count, inner };

Run choose_run(const Operands& in) {
  constexpr int64_t kShortest = 2 * kLocateStep;
  const Strides& indices = in.indices.strides;
  const Strides& updates = in.updates.strides;
  if (in.slots * in.inner > INT32_MAX) return Run::none;
  if (in.inner >= kShortest && indices[2] == 1) return Run::inner;
  const bool short_rows = indices[2] == 0 && in.inner * kLocateStep <= kTileLength &&
                          updates[1] == in.inner * updates[2];
  return in.count >= kShortest && indices[1] == 1 && (in.inner == 1 || short_rows) ? Run::count
                                                                                   : Run::none;
}

// Walks [outer, count, inner] in row-major order, one tile at a time.
class Reader {
 public:
  Reader(const Operands& operands, int64_t position, Range window)
      : in_(operands),
        window_(window),
        o_(position / (in_.count * in_.inner)),
        j_(position / in_.inner % in_.count),
        i_(position % in_.inner),
        run_(choose_run(in_)) {}

  // Moves over the next updates, and takes their number from `remaining`.
  Tile next(int64_t& remaining) {
    int64_t length = std::min(remaining, kTileLength);
    if (run_ == Run::inner) {
      length = std::min(length, in_.inner - i_);
    } else if (run_ == Run::count) {
      length = std::min(length, i_ == 0 ? (in_.count - j_) * in_.inner : in_.inner - i_);
    }
    if (const int64_t located = run_ == Run::none ? 0 : locate_run(length)) {
      remaining -= located;
      return take_located(located);
    }
    remaining -= length;
    return in_.visit_indices([&](const auto* indices) { return take_strided(indices, length); });
  }

 private:
  int64_t offset(const Operand& operand) const {
    return o_ * operand.strides[0] + j_ * operand.strides[1] + i_ * operand.strides[2];
  }

  // Of this plane's first slot in the window.
  int64_t plane_shift() const { return o_ * in_.slots * in_.inner - window_.begin; }

  void advance(int64_t rows, int64_t columns) {
    i_ += columns;
    j_ += rows + (i_ == in_.inner);
    o_ += j_ == in_.count;
    if (i_ == in_.inner) i_ = 0;
    if (j_ == in_.count) j_ = 0;
  }

  // Fills `slots_` for most of the next `length` updates, and returns how many. It returns 0 if
  // they are too few, or if an index is bad.
  int64_t locate_run(int64_t length) {
    const int64_t row = run_ == Run::count ? in_.inner : 1;
    const int64_t count = (row == 1 ? length : length / row) / kLocateStep * kLocateStep;
    const std::byte* indices = in_.indices.data + offset(in_.indices) * size_of(in_.indices.dtype);
    const Placement placement = {static_cast<int32_t>(in_.slots), static_cast<int32_t>(in_.inner),
                                 run_ == Run::inner, static_cast<int32_t>(plane_shift() + i_)};
    uint32_t* firsts = row == 1 ? slots_ : positions_;
    if (count == 0 || !locate(indices, in_.indices.dtype, count, placement, firsts)) return 0;
    for (int64_t k = 0; row > 1 && k < count; ++k) {
      const uint32_t first = firsts[k];
      for (uint32_t i = 0; i < row; i += kExpansion) {
        uint32_t* out = slots_ + k * row + i;
        for (uint32_t lane = 0; lane < kExpansion; ++lane) out[lane] = first + i + lane;
      }
    }
    return count * row;
  }

  Tile take_located(int64_t length) {
    const std::byte* values = in_.updates.data + offset(in_.updates) * in_.size;
    const int64_t stride = in_.updates.strides[in_.inner == 1 ? 1 : 2];
    const bool all_inside =
        plane_shift() >= 0 && plane_shift() + in_.slots * in_.inner <= window_.size();
    if (run_ == Run::inner) {
      advance(0, length);
    } else {
      advance(in_.inner == 1 ? length : length / in_.inner, 0);
    }
    if (all_inside && stride == 1) return {slots_, values, length, window_.size()};
    if (!all_inside) length = keep_below(window_.size(), length, slots_, positions_);
    if (stride == 0) {
      if (values != repeated_ || length > repeats_) {
        in_.pack(values_, values, length, [](int64_t) { return 0; });
        repeated_ = values;
        repeats_ = length;
      }
    } else if (all_inside) {
      in_.pack(values_, values, length, [stride](int64_t k) { return k * stride; });
    } else {
      in_.pack(values_, values, length,
               [this, stride](int64_t k) { return positions_[k] * stride; });
    }
    return {slots_, values_, length, window_.size()};
  }

  // Any layout. It is also what raises for a bad index.
  template <class Index>
  Tile take_strided(const Index* indices, int64_t length) {
    const bool rows = in_.inner > 1;
    const int64_t run_extent = rows ? in_.inner : in_.count;

    const int64_t index_step = in_.indices.strides[rows ? 2 : 1];
    const int64_t value_step = in_.updates.strides[rows ? 2 : 1];
    const auto width = static_cast<uint64_t>(window_.size());
    const int64_t inner = in_.inner;
    int64_t kept = 0;
    while (length > 0) {
      const int64_t run = std::min(length, run_extent - (rows ? i_ : j_));
      const Index* index = indices + offset(in_.indices);
      const int64_t value = offset(in_.updates);
      const int64_t shift = plane_shift() + i_;
      for (int64_t k = 0; k < run; ++k) {
        const uint64_t slot = in_.wrap(index[k * index_step]) * inner + shift + (rows ? k : 0);
        slots_[kept] = slot;
        offsets_[kept] = value + k * value_step;
        kept += slot < width;
      }
      length -= run;
      advance(rows ? 0 : run, rows ? run : 0);
    }
    in_.pack(values_, in_.updates.data, kept, [this](int64_t k) { return offsets_[k]; });
    repeated_ = nullptr;
    return {slots_, values_, kept, window_.size()};
  }

  // Rows are expanded to their slots this many at a time, so that the compiler uses a vector.
  static constexpr uint32_t kExpansion = 4;

  const Operands in_;
  const Range window_;
  int64_t o_;
  int64_t j_;
  int64_t i_;
  const Run run_;
  const std::byte* repeated_ = nullptr;  // The update that fills `values_`, if one does.
  int64_t repeats_ = 0;
  alignas(64) uint32_t slots_[kTileLength + kExpansion];
  alignas(64) uint32_t positions_[kTileLength];
  alignas(64) int64_t offsets_[kTileLength];
  alignas(64) std::byte values_[kTileLength * sizeof(uint64_t)];
};

}  // namespace

void read_tiles(const Operands& operands, Range positions, Range window,
                absl::FunctionRef<void(Tile)> consume) {
  Reader reader(operands, positions.begin, window);
  for (int64_t remaining = positions.size(); remaining > 0;) consume(reader.next(remaining));
}

}  // namespace wootz::cpu::scatter
