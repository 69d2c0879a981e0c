// Cuts a Hadamard transform into tiles that stay in the cache.

#include "core/memory.h"
#include "core/shape.h"
#include "core/threads.h"
#include "cpu/backend.h"
#include "cpu/hadamard/kernels.h"
#include "cpu/matrices.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kTile = 4096;
constexpr int64_t kTask = 1 << 15;
// Longer rows are shared between threads.
constexpr int64_t kLongRow = 1 << 16;

template <class T>
class Transform {
 public:
  Transform(const Hadamard& work, int64_t length)
      : order_(work.order),
        run_(length / order_),
        scale_(static_cast<T>(work.scale)),
        matrix_(work.signs.begin(), work.signs.end()) {}

  // `count` elements are rows that fit a tile together, or one row. It may work in place.
  void operator()(T* to, const T* from, int64_t count) const {
    const int64_t first = std::min(run_, kTile);
    share(count, kTile, [&](int64_t begin, int64_t end) {
      kernels_.runs(to + begin, from + begin, end - begin, first, scale_);
    });
    for (int64_t pitch = first; pitch < run_; pitch *= 8) {
      const int64_t order = std::min<int64_t>(run_ / pitch, 8);
      share(count / order, kTile, [&](int64_t begin, int64_t end) {
        kernels_.columns(to + begin / pitch * pitch * order + begin % pitch, order, pitch,
                         end - begin);
      });
    }
    if (order_ > 1) mix(to, count / (order_ * run_));
  }

 private:
  template <class Body>
  void share(int64_t count, int64_t grain, const Body& body) const {
    if (order_ * run_ > kLongRow) {
      return parallel_ranges(count, grain,
                             [&](int64_t begin, int64_t end, int) { body(begin, end); });
    }
    for (int64_t at = 0; at < count; at += grain) body(at, std::min(count, at + grain));
  }

  void mix(T* data, int64_t rows) const {
    const int64_t length = order_ * run_;
    if (run_ < kernels_.lanes) {  // Runs are too short for the lanes, so rows fill them.
      T turned[kTile];
      transpose_matrices(sizeof(T), turned, data, 1, rows, length);
      kernels_.mix(turned, matrix_.data(), order_, run_ * rows, run_ * rows);
      return transpose_matrices(sizeof(T), data, turned, 1, length, rows);
    }
    for (int64_t row = 0; row < rows; ++row) {
      share(run_, kTile / 8, [&](int64_t begin, int64_t end) {
        kernels_.mix(data + row * length + begin, matrix_.data(), order_, run_, end - begin);
      });
    }
  }

  const hadamard::Kernels<T>& kernels_ = hadamard::kernels<T>();
  int64_t order_;
  int64_t run_;
  T scale_;
  std::vector<T> matrix_;
};

template <class T>
void run_as(const Stage& stage, const Hadamard& work) {
  const int64_t length = stage.shape.back();
  const int64_t count = extent_product(stage.shape, 0, stage.shape.size());
  const Dtype dtype = stage.outputs[0].dtype;
  const Transform<T> transform(work, length);
  // Where they can, a tile's rows fill whole vectors.
  const int64_t rows = std::max<int64_t>(kTile / length, 1);
  const int64_t tile = (rows > 16 ? rows / 16 * 16 : rows) * length;
  const int64_t task = length > kLongRow ? count : ceil_div(kTask, tile) * tile;
  const bool narrow = dtype != dtype_of<T>();
  const Memory wide =
      narrow ? allocate_host(tile * (task < count ? thread_count() : 1) * sizeof(T)) : Memory();
  parallel_ranges(count, task, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t at = begin; at < end; at += tile) {
      const int64_t size = std::min(tile, end - at);
      const std::byte* from = stage.inputs[0].data + at * size_of(dtype);
      std::byte* to = stage.outputs[0].data + at * size_of(dtype);
      if (narrow) {
        T* own = wide.data<T>() + thread * tile;
        cpu::convert(from, dtype, own, dtype_of<T>(), size);
        transform(own, own, size);
        cpu::convert(own, dtype_of<T>(), to, dtype, size);
      } else {
        transform(reinterpret_cast<T*>(to), reinterpret_cast<const T*>(from), size);
      }
    }
  });
}

}  // namespace

void run(const Stage& stage, const RoutineStage& /*call*/, const Hadamard& work) {
  (stage.outputs[0].dtype == float64 ? run_as<double> : run_as<float>)(stage, work);
}

}  // namespace wootz::cpu
