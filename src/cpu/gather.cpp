#include "core/error.h"
#include "core/shape.h"
#include "core/threads.h"
#include "cpu/moves.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kBatch = 512;
constexpr int64_t kTaskElements = 1 << 14;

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
  }

  void run() const {
    parallel_ranges(extent_product(stage_.shape, 0, rank_), ceil_div(kTaskElements, run_),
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
    int64_t offsets[kBatch];
    for (; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      for (int64_t done = 0; done < count;) {
        const int64_t part = std::min(count - done, stage_.shape[rank_ - 1] - index.back());
        locate(index, part, offsets + done);
        done += part;
        index.back() += part;
        for (size_t axis = rank_ - 1; axis > 0 && index[axis] == stage_.shape[axis]; --axis) {
          index[axis] = 0;
          ++index[axis - 1];
        }
      }
      std::byte* out = output.data + begin * run_ * size;
      if (work_.locate) {
        convert(offsets, int64, out, output.dtype, count);
      } else {
        const Operand& source = stage_.inputs[0];
        moves().read(size, out, source.data,
                     {offsets, static_cast<size_t>(count), static_cast<size_t>(run_),
                      source.strides.back()});
      }
    }
  }

  // The source offsets of `count` runs along the last axis of `index`.
  void locate(const Shape& index, int64_t count, int64_t* offsets) const {
    const auto origin = [&](const Operand& operand) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < rank_; ++axis) offset += index[axis] * operand.strides[axis];
      return offset;
    };
    const int64_t first = origin(stage_.inputs[0]);
    const int64_t walk = stage_.inputs[0].strides[rank_ - 1];
    for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * walk;
    for (size_t k = 0; k < work_.lookups.size(); ++k) {
      const Operand& operand = stage_.inputs[k + 1];
      const Index* indices = reinterpret_cast<const Index*>(operand.data) + origin(operand);
      const int64_t step = operand.strides[rank_ - 1];
      const auto [extent, stride] = work_.lookups[k];
      for (int64_t i = 0; i < count; ++i) {
        const int64_t given = indices[i * step];
        const int64_t wrapped = given + (given < 0 ? extent : 0);
        if (static_cast<uint64_t>(wrapped) >= static_cast<uint64_t>(extent)) [[unlikely]] {
          fail_index(work_.caller, given, extent);
        }
        offsets[i] += wrapped * stride;
      }
    }
  }

  const Stage& stage_;
  const GatherStage& work_;
  size_t rank_;  // Of the axes that count runs.
  int64_t run_;
};

}  // namespace

void run(const Stage& stage, const GatherStage& gather) {
  const Dtype dtype = stage.inputs[1].dtype;
  if (dtype == int32) return Gatherer<int32_t>(stage, gather).run();
  if (dtype == uint32) return Gatherer<uint32_t>(stage, gather).run();
  Gatherer<int64_t>(stage, gather).run();
}

}  // namespace wootz::cpu
