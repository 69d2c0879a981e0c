// An implicit matrix product. A row of the left operand is a pixel's patch, which the kernel reads
// where it lies in the window, through a pointer to each of its runs.

#include <span>

#include "cpu/convolution/strategies.h"
#include "cpu/convolution/task.h"
#include "cpu/convolution/twins.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/packing.h"

namespace wootz::cpu::convolution {
namespace {

// The terms of a sum that are added in registers, and the bytes of weights that one pass reuses.
constexpr int64_t kBlockDepth = 1152;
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
  int exponent = 0;  // The least in the window, for pairs.
};

// Whether the box's pixels are evenly spaced in the output.
bool is_even(const Problem& problem, const Box& box) {
  const Index even = dense_steps(box.count, problem.output_steps[kLast]);
  for (int axis = 0; axis < kLast; ++axis) {
    if (box.count[axis] > 1 && problem.output_steps[axis] != even[axis]) return false;
  }
  return true;
}

// The weights' twins are packed as single elements, so they must be aligned as such.
TwinKernel twins_for(const Problem& problem) {
  const bool even =
      problem.channels % 2 == 0 && reinterpret_cast<uintptr_t>(problem.weight) % 8 == 0;
  return even && problem.lane() == float32 ? twin_kernel(problem.filters) : nullptr;
}

class Product {
 public:
  // With `pairs`, each lane of the problem is two bfloat16.
  Product(const Problem& problem, const PairProducts* pairs)
      : problem_(problem),
        pairs_(pairs),
        kernels_(pairs != nullptr ? pairs->fast : products(problem.lane())),
        twins_(pairs != nullptr ? nullptr : twins_for(problem)),
        size_(problem.lane_size()),
        depth_(problem.depth()),
        panels_(ceil_div(problem.filters, kernels_.panel)),
        width_(twins_ != nullptr
                   ? ceil_div(problem.filters, kernels_.lanes / 2) * (kernels_.lanes / 2)
                   : std::min(kernels_.panel,
                              ceil_div(problem.filters, kernels_.lanes) * kernels_.lanes)) {}

  void run() {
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
          const int64_t window = task / cuts;
          const int64_t group = window % problem_.groups;
          const Box outputs = boxes[window / problem_.groups];
          if (std::exchange(space.window_task, window) != window) {
            space.window.read(problem_, outputs, group * problem_.channels, problem_.channels,
                              {.borrow = problem_.groups == 1 && pairs_ == nullptr, .merge = true});
            if (pairs_ != nullptr) {
              space.exponent = pairs_->least_exponent({space.window.data}, 1,
                                                      2 * space.window.pixels * problem_.channels);
            }
            // A group's part of each pixel is a stream that hardware does not follow.
            if (problem_.groups > 1 && window + 1 < windows) {
              const int64_t strips = volume(outputs.count) / strip_rows(kTallRows, width_);
              space.upcoming.expect(problem_, boxes[(window + 1) / problem_.groups],
                                    (window + 1) % problem_.groups * problem_.channels,
                                    problem_.channels,
                                    strips * cuts * ceil_div(depth_, kBlockDepth));
            }
          }
          const int64_t first = task % cuts * step * kernels_.panel;
          multiply(outputs, group, first, std::min(step * kernels_.panel, problem_.filters - first),
                   space);
        });
  }

 private:
  // Returns the least exponent of pairs.
  int pack(std::byte* panels, Matrix filters, int64_t depth, int64_t columns) const {
    if (twins_ != nullptr) {
      pack_panels(float64, panels, {filters.data, 1, filters.column_stride / 2}, depth / 2, columns,
                  width_);
      return 0;
    }
    pack_panels(problem_.lane(), panels, filters, depth, columns, width_);
    if (pairs_ == nullptr) return 0;
    return pairs_->least_exponent({filters.data, 2 * filters.column_stride}, columns, 2 * depth);
  }

  void pack_all() {
    const int64_t count = problem_.groups * panels_;
    const int64_t bytes = depth_ * width_ * size_;
    packed_ = allocate_host(count * bytes);
    if (pairs_ != nullptr) exponents_.resize(count);
    const int64_t grain = ceil_div(kBlockBytes / 4, bytes);
    run_tasks<Scratch>(
        ceil_div(count, grain), count * bytes * 4, [&](int64_t task, Scratch& scratch) {
          for (int64_t i = task * grain; i < std::min(count, (task + 1) * grain); ++i) {
            const int64_t first = i % panels_ * width_;
            const int64_t columns = std::min(width_, problem_.filters - first);
            const auto filters =
                read_filters(problem_, i / panels_ * problem_.filters + first, columns, scratch);
            const int exponent =
                pack(packed_.data() + i * bytes, {filters.data, 1, filters.step}, depth_, columns);
            if (pairs_ != nullptr) exponents_[i] = exponent;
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
        int exponent = 0;
        if (shared != nullptr) {
          const int64_t panel = group * panels_ + (first + column) / width_;
          strip.b = shared + (panel * depth_ + term) * width_ * size_;
          if (pairs_ != nullptr) {
            exponent =
                std::ranges::min(std::span(exponents_).subspan(panel, ceil_div(columns, width_)));
          }
        } else {
          std::byte* panels =
              space.panels.reserve(ceil_div(strip.columns, width_) * depth * width_ * size_);
          exponent = pack(panels, Matrix{filters.data, 1, filters.step}.from(term, column, size_),
                          depth, strip.columns);
          strip.b = panels;
        }
        run_strips(pairs_ != nullptr ? pairs_->for_exponents(space.exponent, exponent) : kernels_,
                   strip, volume(box.count), space, sums + column * size_, term > 0);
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
    const int64_t most_length = even(ceil_div(window.run_length, 2), kBlockDepth / 2) * 2;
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

  int64_t strip_rows(int64_t left, int64_t columns) const {
    return twins_ != nullptr ? std::min(left, kStripRows) : kernels_.strip_rows(left, columns);
  }

  void run_strips(const Products& kernels, Strip& strip, int64_t pixels, Space& space,
                  std::byte* sums, bool accumulate) const {
    for (int64_t row = 0; row < pixels; row += strip.rows) {
      strip.rows = strip_rows(pixels - row, strip.columns);
      strip.a = space.rows.data() + row * strip.pieces;
      strip.c = sums + row * strip.c_stride * size_;
      strip.addend = accumulate ? strip.c : nullptr;
      space.upcoming.fetch();
      twins_ != nullptr ? twins_(strip) : kernels.multiply(strip);
    }
  }

  const Problem& problem_;
  const PairProducts* pairs_;
  const Products& kernels_;
  TwinKernel twins_;  // If not null, it takes their place.
  int64_t size_;
  int64_t depth_;
  int64_t panels_;              // In a group.
  int64_t width_;               // Of a panel.
  Memory packed_;               // Every panel, if tasks share them.
  std::vector<int> exponents_;  // The least of each of those, for pairs.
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
  if (paired) return Product(in_pairs(problem), pair_products()).run();
  Product(problem, nullptr).run();
}

}  // namespace wootz::cpu::convolution
