#include "core/routines/splice.h"

#include <cstring>

#include "core/shape.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kTaskElements = 1 << 15;

// For each index of an output axis, the source's offset along it, or -1.
std::vector<int64_t> offsets_of(const Splice::Pieces& pieces, int64_t stride) {
  std::vector<int64_t> offsets;
  for (const auto& [start, count, step] : pieces) {
    for (int64_t i = 0; i < count; ++i)
      offsets.push_back(start < 0 ? -1 : (start + i * step) * stride);
  }
  return offsets;
}

// A row is the last axis that changes, in blocks of the `inner` elements after it.
template <class T>
void write_row(T* out, const T* in, const Splice::Pieces& pieces, int64_t inner, T fill) {
  for (const auto& [start, count, step] : pieces) {
    if (start < 0) {
      std::fill_n(out, count * inner, fill);
    } else if (step == 1) {
      std::memcpy(out, in + start * inner, count * inner * sizeof(T));
    } else if (inner == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = in[start + i * step];
    } else {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(out + i * inner, in + (start + i * step) * inner, inner * sizeof(T));
      }
    }
    out += count * inner;
  }
}

}  // namespace

void run(const Stage& stage, const RoutineStage& call, const Splice& work) {
  const Shape& shape = stage.shape;
  const Strides strides = row_major_strides(call.shapes[0]);
  const size_t last = work.axes.size() - 1;
  const int64_t length = extent_product(shape, last, shape.size());
  std::vector<std::vector<int64_t>> offsets;
  for (size_t axis = 0; axis < last; ++axis) {
    offsets.push_back(offsets_of(work.axes[axis], strides[axis]));
  }
  visit_size(size_of(stage.outputs[0].dtype), [&]<class T>(T fill) {
    std::memcpy(&fill, stage.inputs[1].data, sizeof fill);
    const auto* in = reinterpret_cast<const T*>(stage.inputs[0].data);
    auto* out = reinterpret_cast<T*>(stage.outputs[0].data);
    const int64_t lines = shape[last - 1];
    const auto write_rows = [&](int64_t row, int64_t end, int /*thread*/) {
      while (row < end) {
        int64_t origin = 0;
        int64_t rest = row / lines;
        for (size_t axis = last - 1; axis-- > 0 && origin >= 0; rest /= shape[axis]) {
          const int64_t offset = offsets[axis][rest % shape[axis]];
          origin = offset < 0 ? -1 : origin + offset;
        }
        for (int64_t line = row % lines; line < lines && row < end; ++line, ++row) {
          const int64_t offset = offsets[last - 1][line];
          if (origin < 0 || offset < 0) {
            std::fill_n(out + row * length, length, fill);
          } else {
            write_row(out + row * length, in + origin + offset, work.axes[last], strides[last],
                      fill);
          }
        }
      }
    };
    parallel_ranges(extent_product(shape, 0, last), ceil_div(kTaskElements, length), write_rows);
  });
}

}  // namespace wootz::cpu
