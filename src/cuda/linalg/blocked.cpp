#include "cuda/linalg/blocked.h"

namespace wootz::cuda::factoring {
namespace {

constexpr int kWarp = 32;
constexpr int kClusterBlocks = 8;
// Up to this many threads are one block, which needs no exchange.
constexpr int kLoneThreads = 384;
// The shared memory that the panels' kernels declare, at most.
constexpr int64_t kStaticBytes = 20 << 10;

int64_t tile_bytes(const Element& element, int width, int64_t threads) {
  return threads * (width + 1) * element.bytes;
}

bool has_clusters(Launcher& launcher) {
  int device = 0;
  int clusters = 0;
  if (launcher.dry()) return launcher.limits().shared_bytes_per_block > 200 << 10;
  check(cudaGetDevice(&device), "Asking for the GPU");
  check(cudaDeviceGetAttribute(&clusters, cudaDevAttrClusterLaunch, device), "Asking for the GPU");
  return clusters != 0;
}

// The first of the choices that holds so many rows.
Holding holding_for(Launcher& launcher, const Element& element, int64_t rows,
                    std::initializer_list<Holding> choices) {
  const auto room = static_cast<int64_t>(launcher.limits().shared_bytes_per_block) - kStaticBytes;
  for (Holding choice : choices) {
    if (element.bytes > 4) choice.width /= 2;
    if (rows <= int64_t{kClusterBlocks} * choice.most_threads * choice.rows &&
        tile_bytes(element, choice.width, choice.most_threads) <= room && has_clusters(launcher)) {
      return choice;
    }
  }
  return {};
}

// Launches the kernel that makes `call`, on a panel of so many rows.
template <class... Arguments>
void launch_panel(Launcher& launcher, const Element& element, const Holding& holding, int64_t rows,
                  const std::string& call, const char* parameters, Arguments... arguments) {
  const int64_t holders = ceil_div(rows, holding.rows);
  const int blocks = holders <= kLoneThreads ? 1 : kClusterBlocks;
  const int64_t threads = ceil_div(holders, int64_t{blocks} * kWarp) * kWarp;
  launcher.launch(
      fmt::format("#include \"cuda/device/factor_panels.cuh\"\n"
                  "using namespace wootz::cuda::factoring;\n"
                  "using T = {};\n"
                  "constexpr int kWidth = {}, kBlocks = {}, kRows = {};\n"
                  "extern \"C\" __global__ void __launch_bounds__({}, 1){} kernel({}) {{ {}; }}\n",
                  element.name, holding.width, blocks, holding.rows, holding.most_threads,
                  blocks > 1 ? " __cluster_dims__(kBlocks)" : "", parameters, call),
      {dim3(blocks), dim3(threads),
       static_cast<size_t>(tile_bytes(element, holding.width, threads))},
      arguments...);
}

Strided corner(const Strided& a, const Element& element, int64_t row, int64_t column) {
  const int64_t offset = (row * a.down + column * a.across) * element.bytes;
  return {advance(static_cast<std::byte*>(a.data), offset), a.down, a.across};
}

Panel panel_at(const Strided& a, const Element& element, int64_t first, int64_t m, int64_t width) {
  return {corner(a, element, first, first).data, a.down, static_cast<int>(m - first),
          static_cast<int>(width)};
}

Matrix matrix_for(const Holding& holding, Launcher& launcher, const Element& element, int64_t m,
                  int64_t n) {
  return holding.width > 0 ? Matrix::by_rows(launcher, element.bytes, m, n)
                           : Matrix::by_columns(launcher, element.bytes, m, n);
}

}  // namespace

void substitute(Launcher& launcher, const Element& element, const Solver::Triangle& a, int64_t n,
                const Strided& x, int64_t sides) {
  const int64_t most = triangle_order(element.bytes);
  if (sides == 1 && n > most) return Solver(launcher, element).substitute(a, n, x.data);
  if (n <= most) {
    // Read backwards, an upper triangle is a lower one.
    const int64_t start = a.upper ? n - 1 : 0;
    const int64_t step = a.upper ? -1 : 1;
    const Strided lower{corner(a.matrix, element, start, start).data, step * a.matrix.down,
                        step * a.matrix.across};
    const Strided rows{corner(x, element, start, 0).data, step * x.down, 1};
    return Glue(launcher, "triangle")
        .call("substitute_forward", &element, ceil_div(sides, kWarp) * kGlueThreads, lower, rows, n,
              sides, int64_t{a.unit});
  }
  struct Half {
    int64_t start;
    int64_t order;
  };
  const int64_t middle = ceil_div(n, 2 * most) * most;
  Half first{0, middle};
  Half second{middle, n - middle};
  if (a.upper) std::swap(first, second);
  const auto solve = [&](Half half) {
    substitute(launcher, element,
               {corner(a.matrix, element, half.start, half.start), a.upper, a.unit}, half.order,
               corner(x, element, half.start, 0), sides);
  };
  solve(first);
  Solver(launcher, element)
      .multiply({.m = second.order,
                 .n = sides,
                 .k = first.order,
                 .a = corner(a.matrix, element, second.start, first.start),
                 .b = corner(x, element, first.start, 0),
                 .c = corner(x, element, second.start, 0),
                 .alpha = -1,
                 .beta = 1});
  solve(second);
}

Elimination::Elimination(Launcher& launcher, const Element& element, const Strided& a, int64_t m,
                         int64_t n)
    : launcher_(launcher),
      element_(element),
      solver_(launcher, element),
      m_(m),
      n_(n),
      holding_(holding_for(launcher, element, m, {{32, 1, 512}, {32, 1, 1024}})),
      matrix_(matrix_for(holding_, launcher, element, m, n)),
      pivots_(launcher.scratch(std::min(m, n) * sizeof(int64_t))) {
  Glue(launcher).move(element, element, {a, matrix_, m, n});
  if (holding_.width == 0) {
    solver_.lu(m, n, matrix_.data, pivots());
    return;
  }
  // A panel updates only its own block of columns, since one wide product is faster than several.
  const int64_t k = std::min(m, n);
  const int64_t block = triangle_order(element.bytes);
  for (int64_t start = 0; start < k; start += block) {
    const int64_t end = std::min(start + block, k);
    for (int64_t first = start; first < end; first += holding_.width) {
      const int64_t next = std::min(first + holding_.width, end);
      eliminate_panel(first, next, end);
      update(first, next, end);
    }
    if (end == n) break;
    substitute(launcher, element, {.matrix = at(start, start), .upper = false, .unit = true},
               end - start, at(start, end), n - end);
    update(start, end, n);
  }
}

Strided Elimination::at(int64_t row, int64_t column) const {
  return corner(matrix_, element_, row, column);
}

void Elimination::eliminate_panel(int64_t first, int64_t next, int64_t end) const {
  const int64_t list_bytes = holding_.width * int64_t{sizeof(int)};
  const Memory lists = launcher_.scratch(2 * list_bytes);
  const Panel panel = panel_at(matrix_, element_, first, m_, next - first);
  const Swaps swaps{static_cast<long long*>(pivots()), reinterpret_cast<int*>(lists.data()),
                    reinterpret_cast<int*>(advance(lists.data(), list_bytes)), first};
  launch_panel(launcher_, element_, holding_, m_ - first,
               "eliminate_panel<T, kWidth, kBlocks>(panel, swaps)", "Panel panel, Swaps swaps",
               panel, swaps);
  if (n_ == panel.columns) return;
  launcher_.launch(
      fmt::format(
          "#include \"cuda/device/factor_panels.cuh\"\n"
          "using namespace wootz::cuda::factoring;\n"
          "extern \"C\" __global__ void kernel(Panel panel, Swaps swaps, int end, int n) {{\n"
          "  spread_panel<{}, {}>(panel, swaps, end, n);\n"
          "}}\n",
          element_.name, holding_.width),
      {dim3(ceil_div(n_ - panel.columns, kSpreadThreads)), dim3(kSpreadThreads)}, panel, swaps,
      static_cast<int>(end), static_cast<int>(n_));
}

void Elimination::update(int64_t first, int64_t next, int64_t end) const {
  solver_.multiply({.m = m_ - next,
                    .n = end - next,
                    .k = next - first,
                    .a = at(next, first),
                    .b = at(first, next),
                    .c = at(next, next),
                    .alpha = -1,
                    .beta = 1});
}

Reflections::Reflections(Launcher& launcher, const Element& element, int64_t m, int64_t n)
    : launcher_(launcher),
      element_(element),
      solver_(launcher, element),
      m_(m),
      n_(n),
      k_(std::min(m, n)),
      holding_(holding_for(launcher, element, m, {{32, 1, 512}, {32, 2, 512}, {16, 5, 512}})),
      matrix_(matrix_for(holding_, launcher, element, m, n)),
      v_(Matrix::by_rows(launcher, element.bytes, holding_.width > 0 ? m : 1, k_)),
      y_(Matrix::by_rows(launcher, element.bytes, holding_.width > 0 ? m : 0, k_)) {}

void Reflections::factor() const {
  if (holding_.width == 0) return solver_.qr(m_, n_, matrix_.data, v_.data);
  for (int64_t first = 0; first < k_; first += holding_.width) {
    const int64_t width = std::min<int64_t>(holding_.width, k_ - first);
    launch_panel(launcher_, element_, holding_, m_ - first,
                 "reflect_panel<T, kWidth, kBlocks, kRows>(panel, v, y, pitch)",
                 "Panel panel, void* v, void* y, long long pitch",
                 panel_at(matrix_, element_, first, m_, width),
                 corner(v_, element_, first, first).data, corner(y_, element_, first, first).data,
                 v_.down);
    reflect(v_, y_, matrix_, first, first + width, n_);
  }
}

void Reflections::form(const Strided& q, int64_t columns) const {
  const Glue glue(launcher_);
  const Matrix basis = matrix_for(holding_, launcher_, element_, m_, columns);
  if (holding_.width == 0) {
    glue.move(element_, element_, {matrix_, basis, m_, k_});
    solver_.accumulate(m_, columns, k_, basis.data, v_.data);
  } else {
    glue.move(element_, element_, {{nullptr, 0, 1}, basis, m_, columns});
    for (int64_t first = (k_ - 1) / holding_.width * holding_.width; first >= 0;
         first -= holding_.width) {
      reflect(y_, v_, basis, first, first, columns);
    }
  }
  glue.move(element_, element_, {basis, q, m_, columns});
}

void Reflections::reflect(const Strided& outer, const Strided& inner, const Strided& a, int64_t top,
                          int64_t left, int64_t columns) const {
  const int64_t width = std::min<int64_t>(holding_.width, k_ - top);
  const Strided target = corner(a, element_, top, left);
  const Matrix weights = Matrix::by_rows(launcher_, element_.bytes, width, columns - left);
  solver_.multiply({.m = width,
                    .n = columns - left,
                    .k = m_ - top,
                    .a = corner(inner, element_, top, top),
                    .b = target,
                    .c = weights,
                    .adjoint = true});
  solver_.multiply({.m = m_ - top,
                    .n = columns - left,
                    .k = width,
                    .a = corner(outer, element_, top, top),
                    .b = weights,
                    .c = target,
                    .alpha = -1,
                    .beta = 1});
}

}  // namespace wootz::cuda::factoring
