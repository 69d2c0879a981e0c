#include "cpu/scatter/tiles.h"

#include "cpu/scatter/locate.h"

namespace wootz::cpu::scatter {
namespace {

// Walks [outer, count, inner] in row-major order, one tile at a time.
class Reader {
 public:
  Reader(const Operands& operands, int64_t position, Range window)
      : in_(operands),
        window_(window),
        o_(position / (in_.count * in_.inner)),
        j_(position / in_.inner % in_.count),
        i_(position % in_.inner),
        dense_(in_.inner == 1 && in_.indices.strides[1] == 1 && in_.slots <= INT32_MAX &&
               in_.count >= 4 * kLocateStep) {}

  // Moves over the next updates, and takes their number from `remaining`.
  Tile next(int64_t& remaining) {
    int64_t length = std::min(remaining, kTileLength);
    if (dense_) {
      length = std::min(length, in_.count - j_);
      const int64_t whole = length / kLocateStep * kLocateStep;
      const int64_t shift = o_ * in_.slots - window_.begin;
      const std::byte* indices =
          in_.indices.data + offset(in_.indices) * size_of(in_.indices.dtype);
      if (whole > 0 && locate(indices, in_.indices.dtype, whole, in_.slots, shift, slots_)) {
        remaining -= whole;
        return take_located(whole, shift >= 0 && shift + in_.slots <= window_.size());
      }
    }
    remaining -= length;
    return in_.visit_indices([&](const auto* indices) { return take_strided(indices, length); });
  }

 private:
  int64_t offset(const Operand& operand) const {
    return o_ * operand.strides[0] + j_ * operand.strides[1] + i_ * operand.strides[2];
  }

  Tile take_located(int64_t length, bool all_inside) {
    const std::byte* values = in_.updates.data + offset(in_.updates) * in_.size;
    const int64_t stride = in_.updates.strides[1];
    j_ += length;
    if (j_ == in_.count) {
      j_ = 0;
      ++o_;
    }
    if (all_inside && stride == 1) return {slots_, values, length};
    if (!all_inside) length = keep_below(window_.size(), length, slots_, positions_);
    if (stride == 0) {
      if (values != repeated_)
        in_.pack(values_, values, std::min(kTileLength, in_.count), [](int64_t) { return 0; });
      repeated_ = values;
    } else if (all_inside) {
      in_.pack(values_, values, length, [stride](int64_t k) { return k * stride; });
    } else {
      in_.pack(values_, values, length,
               [this, stride](int64_t k) { return positions_[k] * stride; });
    }
    return {slots_, values_, length};
  }

  // Any layout. It is also what raises for a bad index.
  template <class Index>
  Tile take_strided(const Index* indices, int64_t length) {
    const bool rows = in_.inner > 1;
    const int64_t run_extent = rows ? in_.inner : in_.count;
    int64_t& along = rows ? i_ : j_;
    const int64_t index_step = in_.indices.strides[rows ? 2 : 1];
    const int64_t value_step = in_.updates.strides[rows ? 2 : 1];
    const auto width = static_cast<uint64_t>(window_.size());
    const int64_t inner = in_.inner;
    int64_t kept = 0;
    while (length > 0) {
      const int64_t run = std::min(length, run_extent - along);
      const Index* index = indices + offset(in_.indices);
      const int64_t value = offset(in_.updates);
      const int64_t shift = o_ * in_.slots * inner + i_ - window_.begin;
      for (int64_t k = 0; k < run; ++k) {
        const uint64_t slot = in_.wrap(index[k * index_step]) * inner + shift + (rows ? k : 0);
        slots_[kept] = slot;
        offsets_[kept] = value + k * value_step;
        kept += slot < width;
      }
      length -= run;
      along += run;
      if (i_ == inner) {
        i_ = 0;
        ++j_;
      }
      if (j_ == in_.count) {
        j_ = 0;
        ++o_;
      }
    }
    in_.pack(values_, in_.updates.data, kept, [this](int64_t k) { return offsets_[k]; });
    repeated_ = nullptr;
    return {slots_, values_, kept};
  }

  const Operands in_;
  const Range window_;
  int64_t o_;
  int64_t j_;
  int64_t i_;
  const bool dense_;
  const std::byte* repeated_ = nullptr;  // The update that fills `values_`, if one does.
  alignas(64) uint32_t slots_[kTileLength];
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
