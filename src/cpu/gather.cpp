#include <cstring>

#include "core/error.h"
#include "core/shape.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/stages.h"
#include "cpu/tile_program.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kBatch = 512;
constexpr int64_t kTaskElements = 1 << 14;
constexpr int64_t kStreamedTaskElements = 1 << 17;
// From this size the C library's copy is faster than a vector loop.
constexpr int64_t kLongRunBytes = 1 << 12;

int64_t wrap(const char* caller, int64_t index, int64_t extent) {
  const int64_t wrapped = index + (index >> 63 & extent);
  if (static_cast<uint64_t>(wrapped) >= static_cast<uint64_t>(extent)) [[unlikely]] {
    fail_index(caller, index, extent);
  }
  return wrapped;
}

// The plainest gather, from a dense row by dense indices, has a loop with no list of offsets.
template <class T, class Index>
void pick(const char* caller, const T* row, int64_t extent, const Index* indices, int64_t count,
          T* out) {
  constexpr size_t kCacheBytes = 1 << 21;
  constexpr int64_t kAhead = 64;
  int64_t i = 0;
  if (extent * sizeof(T) > kCacheBytes) {
#pragma GCC unroll 2
    for (; i < count - kAhead; ++i) {
      // In integers, since the index is not checked yet.
      const uintptr_t ahead = reinterpret_cast<uintptr_t>(row) + indices[i + kAhead] * sizeof(T);
      __builtin_prefetch(
          reinterpret_cast<const void*>(ahead));  // NOLINT(performance-no-int-to-ptr)
      out[i] = row[wrap(caller, indices[i], extent)];
    }
  }
  // Indices are seldom negative, and until one is they need only one comparison.
#pragma GCC unroll 4
  for (; i < count; ++i) {
    if (static_cast<uint64_t>(indices[i]) >= static_cast<uint64_t>(extent)) [[unlikely]]
      break;
    out[i] = row[indices[i]];
  }
  for (; i < count; ++i) out[i] = row[wrap(caller, indices[i], extent)];
}

// Works in batches: first the offsets of many runs, checked, and then their copies, so that the
// cache misses of a batch overlap. A run is a whole row if no index changes along it, and else one
// element.
template <class Index>
class Gatherer {
 public:
  Gatherer(const Stage& stage, const GatherStage& work) : stage_(stage), work_(work) {
    const auto varies = [](const Operand& index) { return index.strides.back() != 0; };
    const bool rows = !work.locate && stage.shape.size() > 1 &&
                      std::none_of(stage.inputs.begin() + 1, stage.inputs.end(), varies);
    rank_ = stage.shape.size() - (rows ? 1 : 0);
    run_ = rows ? stage.shape.back() : 1;
    plain_ = !work.locate && work.lookups.size() == 1 && work.lookups[0].stride == 1 &&
             stage.inputs[0].strides.back() == 0 && stage.inputs[1].strides.back() == 1;
    const auto size = static_cast<int64_t>(size_of(stage.outputs[0].dtype));
    long_runs_ = run_ * size >= kLongRunBytes && stage.inputs[0].strides.back() == 1;
    streams_ =
        long_runs_ && 2 * size * extent_product(stage.shape, 0, stage.shape.size()) > kCachedBytes;
  }

  void run() const {
    const int64_t task = streams_ ? kStreamedTaskElements : kTaskElements;
    parallel_ranges(extent_product(stage_.shape, 0, rank_), ceil_div(task, run_),
                    [this](int64_t begin, int64_t end, int /*thread*/) { copy(begin, end); });
  }

 private:
  void copy(int64_t begin, int64_t end) const {
    const Operand& output = stage_.outputs[0];
    const size_t size = size_of(output.dtype);
    Shape index(rank_);
    for (int64_t rest = begin, axis = rank_; axis-- > 0; rest /= stage_.shape[axis]) {
      index[axis] = rest % stage_.shape[axis];
    }
    if (plain_) return pick_rows(index, begin, end);
    int64_t offsets[kBatch];
    for (; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      for (int64_t done = 0; done < count;) {
        const int64_t part = std::min(count - done, stage_.shape[rank_ - 1] - index.back());
        locate(index, part, offsets + done);
        done += part;
        advance(index, part);
      }
      std::byte* out = output.data + begin * run_ * size;
      const Operand& source = stage_.inputs[0];
      if (work_.locate) {
        convert(offsets, int64, out, output.dtype, count);
      } else if (long_runs_) {
        for (int64_t i = 0; i < count; ++i, out += run_ * size) {
          const std::byte* from = source.data + offsets[i] * static_cast<int64_t>(size);
          if (streams_) {
            moves().stream(out, from, run_ * size);
          } else {
            std::memcpy(out, from, run_ * size);
          }
        }
        if (streams_) moves().end_streams();
      } else {
        moves().read(size, out, source.data,
                     {offsets, static_cast<size_t>(count), static_cast<size_t>(run_),
                      source.strides.back()});
      }
    }
  }

  void pick_rows(Shape& index, int64_t begin, int64_t end) const {
    const Operand& source = stage_.inputs[0];
    const Operand& indices = stage_.inputs[1];
    visit_size(size_of(source.dtype), [&]<class T>(T) {
      while (begin < end) {
        const int64_t part = std::min(end - begin, stage_.shape.back() - index.back());
        pick(work_.caller, reinterpret_cast<const T*>(source.data) + origin(source, index),
             work_.lookups[0].extent,
             reinterpret_cast<const Index*>(indices.data) + origin(indices, index), part,
             reinterpret_cast<T*>(stage_.outputs[0].data) + begin);
        begin += part;
        advance(index, part);
      }
    });
  }

  // Moves on by `count` runs, at most to the end of the last axis.
  void advance(Shape& index, int64_t count) const {
    index.back() += count;
    for (size_t axis = rank_ - 1; axis > 0 && index[axis] == stage_.shape[axis]; --axis) {
      index[axis] = 0;
      ++index[axis - 1];
    }
  }

  int64_t origin(const Operand& operand, const Shape& index) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < rank_; ++axis) offset += index[axis] * operand.strides[axis];
    return offset;
  }

  // The source offsets of `count` runs along the last axis of `index`.
  void locate(const Shape& index, int64_t count, int64_t* offsets) const {
    const int64_t first = origin(stage_.inputs[0], index);
    const int64_t walk = stage_.inputs[0].strides[rank_ - 1];
    for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * walk;
    for (size_t k = 0; k < work_.lookups.size(); ++k) {
      const Operand& operand = stage_.inputs[k + 1];
      const Index* indices = reinterpret_cast<const Index*>(operand.data) + origin(operand, index);
      const int64_t step = operand.strides[rank_ - 1];
      const auto [extent, stride] = work_.lookups[k];
      for (int64_t i = 0; i < count; ++i) {
        offsets[i] += wrap(work_.caller, indices[i * step], extent) * stride;
      }
    }
  }

  const Stage& stage_;
  const GatherStage& work_;
  size_t rank_;  // Of the axes that count runs.
  int64_t run_;
  bool plain_;
  bool long_runs_;
  bool streams_;  // Whether they go around the cache.
};

}  // namespace

void run(const Stage& stage, const GatherStage& gather) {
  const Dtype dtype = stage.inputs[1].dtype;
  if (dtype == int32) return Gatherer<int32_t>(stage, gather).run();
  if (dtype == uint32) return Gatherer<uint32_t>(stage, gather).run();
  Gatherer<int64_t>(stage, gather).run();
}

}  // namespace wootz::cpu
