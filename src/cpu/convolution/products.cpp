// An implicit matrix product. A row of the left operand is a pixel's patch, which the kernel reads
// where it lies in the window, through a pointer to each of its runs.

#include <atomic>
#include <cstring>
#include <span>
#include "cpu/convolution/strategies.h"
#include "cpu/convolution/task.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/packing.h"

namespace wootz::cpu::convolution {
namespace {

// The terms of a sum that are added in registers, and the bytes of weights that one pass reuses.
constexpr int64_t kBlockDepth = 640;
constexpr int64_t kBlockBytes = 192 << 10;
// Up to this many pixels, weights are packed by the task that uses them, while they are in its
// cache.
constexpr int64_t kFewPixels = 1024;
constexpr int64_t kLeastPixels = 8 * kTallRows;
constexpr int64_t kMostPixels = 512;

struct Space : Workspace {
  std::vector<const void*> rows;
  Scratch panels;

  // The start of the block that `rows` points into, and its box. The next copy is often the same.
  const std::byte* rows_start = nullptr;
  Index rows_count{};
};

// Whether the box's pixels are evenly spaced in the output.
bool is_even(const Problem& problem, const Box& box) {
  const Index even = dense_steps(box.count, problem.output_steps[kLast]);
  for (int axis = 0; axis < kLast; ++axis) {
    if (box.count[axis] > 1 && problem.output_steps[axis] != even[axis]) return false;
  }
  return true;
}

class Product {
 public:
  // With `pairs`, each lane of the problem is two bfloat16.
  Product(const Problem& problem, const PairProducts* pairs)
      : problem_(problem),
        pairs_(pairs),
        kernels_(pairs != nullptr ? pairs->products : products(problem.lane())),
        size_(problem.lane_size()),
        depth_(problem.depth()),
        panels_(ceil_div(problem.filters, kernels_.panel)),
        width_(
            std::min(kernels_.panel, ceil_div(problem.filters, kernels_.lanes) * kernels_.lanes)) {}

  // Gives up, and returns false, if pairs could lose a subnormal.
  bool run() {
    const int64_t pixels = volume(problem_.outputs);
    const int64_t panel_work = depth_ * width_;
    const int64_t all_panels = problem_.groups * panels_;
    const bool shared =
        pixels > kFewPixels || (all_panels < 4 && pixels * panel_work > 4 * kTaskWork);
    int64_t most = kMostPixels;
    if (shared) {
      pack_all();
      // Weights that do not stay in the cache need more pixels to repay each reading.
      const bool cached = all_panels * panel_work * size_ <= 2 * kBlockBytes;
      const int64_t least =
          cached ? kLeastPixels : std::clamp(pixels * all_panels / 16, kLeastPixels, kMostPixels);
      most = box_pixels(problem_, problem_.groups, panel_work * panels_, least,
                        std::max(kMostPixels, 8 * kTaskWork / panel_work / panels_));
    }
    const Boxes boxes(problem_.outputs, most);
    const int64_t windows = boxes.size() * problem_.groups;
    // Filters are cut too if there are few windows, or their sums would leave the cache.
    const int64_t box = std::min(most, pixels);
    int64_t step = std::min(ceil_div(panels_, ceil_div(kEnoughTasks, windows)),
                            ceil_div(2 * kBlockBytes, box * width_ * size_));
    step = std::max(step, ceil_div(kTaskWork, box * panel_work));
    const int64_t cuts = ceil_div(panels_, step);
    run_tasks<Space>(
        windows * cuts, pixels * all_panels * panel_work, [&](int64_t task, Space& space) {
          if (!is_exact()) return;
          const int64_t window = task / cuts;
          const int64_t group = window % problem_.groups;
          const Box outputs = boxes[window / problem_.groups];
          if (std::exchange(space.window_task, window) != window) {
            space.window.read(problem_, outputs, group * problem_.channels, problem_.channels,
                              {.borrow = problem_.groups == 1 && pairs_ == nullptr, .merge = true});
            make_pairs(space.window.copy(), space.window.pixels * problem_.channels,
                       input_exponent_);
          }
          const int64_t first = task % cuts * step * kernels_.panel;
          multiply(outputs, group, first, std::min(step * kernels_.panel, problem_.filters - first),
                   space);
        });
    return is_exact();
  }

 private:
  bool is_exact() const { return pairs_are_exact(input_exponent_, weight_exponent_); }

  void make_pairs(std::byte* lanes, int64_t count, std::atomic<int>& least) const {
    if (pairs_ == nullptr) return;
    const int exponent = pairs_->pair_neighbours(reinterpret_cast<uint32_t*>(lanes), count);
    for (int seen = least; exponent < seen && !least.compare_exchange_weak(seen, exponent);) {
    }
  }

  void pack(std::byte* panels, Matrix filters, int64_t depth, int64_t columns) {
    const int64_t lanes = ceil_div(columns, width_) * width_ * depth;
    if (pairs_ != nullptr && columns % width_ != 0) std::memset(panels, 0, lanes * size_);
    pack_panels(problem_.lane(), panels, filters, depth, columns, width_);
    make_pairs(panels, lanes, weight_exponent_);
  }
  void pack_all() {
    const int64_t count = problem_.groups * panels_;
    const int64_t bytes = depth_ * width_ * size_;
    packed_ = allocate_host(count * bytes);
    const int64_t grain = ceil_div(kBlockBytes / 4, bytes);
    run_tasks<Scratch>(
        ceil_div(count, grain), count * bytes * 4, [&](int64_t task, Scratch& scratch) {
          for (int64_t i = task * grain; i < std::min(count, (task + 1) * grain); ++i) {
            const int64_t first = i % panels_ * width_;
            const int64_t columns = std::min(width_, problem_.filters - first);
            const auto filters =
                read_filters(problem_, i / panels_ * problem_.filters + first, columns, scratch);
            pack(packed_.data() + i * bytes, {filters.data, 1, filters.step}, depth_, columns);
          }
        });
  }

  void multiply(const Box& box, int64_t group, int64_t first, int64_t count, Space& space) {
    const int64_t filter = group * problem_.filters + first;
    const bool direct = problem_.output_dtype == problem_.lane() && is_even(problem_, box);
    std::byte* sums = direct ? output_at(problem_, box, filter)
                             : space.sums.reserve(volume(box.count) * count * size_);
    const int64_t sums_step = direct ? problem_.output_steps[kLast] : count;
    const std::byte* shared = packed_.data();
    const auto filters = shared != nullptr ? Rows<const std::byte>{}
                                           : read_filters(problem_, filter, count, space.spare);
    for_each_block(box, space, [&](int64_t term, int64_t pieces, int64_t length) {
      const int64_t depth = pieces * length;
      const int64_t step = ceil_div(kBlockBytes / size_, depth * width_) * width_;
      for (int64_t column = 0, columns = 0; column < count; column += columns) {
        columns = std::min(step, count - column);
        // A last panel of one vector goes by itself, in tall strips.
        if (columns > width_ && columns % width_ <= kernels_.lanes) columns -= columns % width_;
        Strip strip{.columns = columns,
                    .depth = length,
                    .pieces = pieces,
                    .a_stride = pieces,
                    .b_stride = width_,
                    .panel_stride = (shared != nullptr ? depth_ : depth) * width_,
                    .c_stride = sums_step,
                    .addend_stride = sums_step,
                    .alpha = 1,
                    .beta = 1};
        if (shared != nullptr) {
          const int64_t panel = group * panels_ + (first + column) / width_;
          strip.b = shared + (panel * depth_ + term) * width_ * size_;
        } else {
          std::byte* panels =
              space.panels.reserve(ceil_div(strip.columns, width_) * depth * width_ * size_);
          pack(panels, Matrix{filters.data, 1, filters.step}.from(term, column, size_), depth,
               strip.columns);
          strip.b = panels;
        }
        run_strips(strip, volume(box.count), space, sums + column * size_, term > 0);
      }
    });
    if (!direct) write_sums(problem_, box, filter, count, sums, dense_steps(box.count, count));
  }

  // Calls `f(first term, pieces, length)` for each block of the depth, which is a few whole runs
  // or a part of one, with `space.rows` pointing at each pixel's pieces.
  template <class F>
  void for_each_block(const Box& box, Space& space, const F& f) const {
    const Window& window = space.window;
    const auto even = [](int64_t total, int64_t most) {
      return ceil_div(total, ceil_div(total, std::max<int64_t>(1, most)));
    };
    const int64_t runs = std::ssize(window.runs);
    const int64_t most_pieces = even(runs, kBlockDepth / window.run_length);
    const int64_t most_length = even(window.run_length, kBlockDepth);
    for (int64_t run = 0; run < runs; run += most_pieces) {
      const int64_t pieces = std::min(most_pieces, runs - run);
      for (int64_t part = 0; part < window.run_length; part += most_length) {
        point_at(box, std::span(window.runs).subspan(run, pieces), part, space);
        f(run * window.run_length + part, pieces, std::min(most_length, window.run_length - part));
      }
    }
  }

  void point_at(const Box& box, std::span<const int64_t> runs, int64_t part, Space& space) const {
    const Window& window = space.window;
    const int64_t pieces = std::ssize(runs);
    const std::byte* start = window.data + (runs[0] + part) * size_;
    if (start == space.rows_start && box.count == space.rows_count && depth_ <= kBlockDepth) return;
    space.rows_start = start;
    space.rows_count = box.count;
    space.rows.resize(volume(box.count) * pieces);
    const void** rows = space.rows.data();
    const int64_t length = box.count[kLast];
    const int64_t step = window.steps[kLast] * size_;
    for_each_line(box.count, [&](const Index& line) {
      for (int64_t piece = 0; piece < pieces; ++piece) {
        const std::byte* first =
            window.data + (dot(line, window.steps) + runs[piece] + part) * size_;
        for (int64_t i = 0; i < length; ++i) rows[i * pieces + piece] = first + i * step;
      }
      rows += length * pieces;
    });
  }

  void run_strips(Strip& strip, int64_t pixels, const Space& space, std::byte* sums,
                  bool accumulate) const {
    for (int64_t row = 0; row < pixels; row += strip.rows) {
      // A strip of one or two rows has too few sums to hide their latency.
      const int64_t left = pixels - row;
      const bool tall = left >= kTallRows && strip.columns <= kernels_.lanes;
      strip.rows = tall                     ? kTallRows
                   : left <= kStripRows     ? left
                   : left <= kStripRows + 2 ? 4
                                            : kStripRows;
      strip.a = space.rows.data() + row * strip.pieces;
      strip.c = sums + row * strip.c_stride * size_;
      strip.addend = accumulate ? strip.c : nullptr;
      (tall ? kernels_.tall : kernels_.panels)(strip);
    }
  }

  const Problem& problem_;
  const PairProducts* pairs_;
  const Products& kernels_;
  int64_t size_;
  int64_t depth_;
  int64_t panels_;  // In a group.
  int64_t width_;   // Of a panel.
  Memory packed_;   // Every panel, if tasks share them.
  // The least that pairs have had so far.
  std::atomic<int> input_exponent_ = UINT8_MAX;
  std::atomic<int> weight_exponent_ = UINT8_MAX;
};

// The same problem with each two channels of bfloat16 as one lane, which is moved as a float32.
Problem in_pairs(Problem problem) {
  problem.dtype = float32;
  problem.channels /= 2;
  problem.filter_step /= 2;
  for (int64_t& step : problem.input_steps) step /= 2;
  for (int64_t& step : problem.weight_steps) step /= 2;
  return problem;
}

}  // namespace

void by_products(const Problem& problem) {
  const uintptr_t addresses =
      reinterpret_cast<uintptr_t>(problem.input) | reinterpret_cast<uintptr_t>(problem.weight);
  const bool paired = problem.dtype == bfloat16 && problem.channels % 2 == 0 &&
                      addresses % 4 == 0 && pair_products() != nullptr;
  if (!paired || !Product(in_pairs(problem), pair_products()).run())
    Product(problem, nullptr).run();
}

}  // namespace wootz::cpu::convolution
