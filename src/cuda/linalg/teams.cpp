// Plans the kernels in which a thread or a block factors each matrix of a batch.

#include <fmt/core.h>

#include "cuda/device/factor_arguments.cuh"
#include "cuda/linalg/job.h"

namespace wootz::cuda::factoring {
namespace {

// A thread takes a matrix by itself if it is this small, and the batch repays a kernel of its own.
constexpr int64_t kTinySide = 8;
constexpr int64_t kTinyCount = 128;
// Or up to this side, if the batch keeps every multiprocessor busy.
constexpr int64_t kSmallSide = 16;
constexpr int64_t kSmallCount = 8192;
constexpr int64_t kTinyBlockBytes = 48 << 10;
// What the kernels declare, beside the workspace.
constexpr int64_t kStaticBytes = 1024;
// The elements that a block may work on in global memory.
constexpr int64_t kMostElements = 1 << 21;
constexpr int64_t kGlobalSlowness = 3;
constexpr int64_t kMostSlabs = 65535;
constexpr int kWarp = 32;
constexpr int64_t kBusyWarps = 32;

struct Method {
  const char* header;
  const char* function;
  int lists;
  // The order up to which a block is faster than `run_large` on one matrix.
  int64_t break_even;
};

Method method_of(Kind kind) {
  switch (kind) {
    case Kind::cholesky:
      return {"elimination", "cholesky", 1, 80};
    case Kind::lu:
      return {"elimination", "lu", 1, 128};
    case Kind::determinant:
      return {"elimination", "determinant<false>", 0, 128};
    case Kind::log_determinant:
      return {"elimination", "determinant<true>", 0, 128};
    case Kind::inverse:
      return {"elimination", "solve<false, true>", 0, 128};
    case Kind::triangular_inverse:
      return {"elimination", "solve<true, true>", 0, 48};
    case Kind::solve:
      return {"elimination", "solve<false, false>", 0, 144};
    case Kind::triangular_solve:
      return {"elimination", "solve<true, false>", 0, 48};
    case Kind::qr:
      return {"reflections", "qr", 2, 100};
    case Kind::svd:
      return {"spectra", "svd", 2, 64};
    case Kind::eigh:
      return {"spectra", "eigh", 7, 110};
    default:
      return {"schur", "eig", 3, 400};
  }
}

// A workspace: a matrix of `lines` rows or columns, and then the lists.
struct Layout {
  Layout(const Job& job, const Method& method, int64_t slab) : lines(job.m), pitch(job.n + slab) {
    const int64_t k = job.order();
    if (job.work.kind == Kind::qr) {
      lines = job.n;
      pitch = job.m;
    } else if (job.work.kind == Kind::svd) {
      lines = std::max(k, job.vectors());
      pitch = std::max(job.m, job.n) + std::min(k, job.vectors());
    } else if (job.work.kind == Kind::eigh) {
      pitch = k + 1;
    } else if (job.work.kind == Kind::eig && job.vectors() > 0) {
      lines = (job.element.is_complex() ? 3 : 4) * k;
    }
    pitch |= 1;
    size = (lines * pitch + method.lists * k) | 1;
  }

  int64_t lines;
  int64_t pitch;
  int64_t size;
};

// Right sides are dealt to several blocks while some multiprocessors are idle, or if they must be.
int64_t slab_of(const Job& job, int64_t capacity) {
  if (job.sides <= kWarp) return job.sides;
  const int64_t idle = std::max<int64_t>(job.launcher.limits().multiprocessors / job.count, 1);
  const int64_t even = ceil_div(job.sides, idle * kWarp) * kWarp;
  const int64_t fitting = (capacity / job.n - job.n - 2) / kWarp * kWarp;
  return std::min({job.sides, even, fitting > 0 ? fitting : std::max<int64_t>(job.n, kWarp)});
}

// A warp for every few rows gives the least latency. Fewer have less to wait for at the barriers,
// so a full GPU takes only as many as keep a multiprocessor busy.
int warps_of(const Job& job, int64_t blocks, int64_t shared_bytes) {
  const Launcher::Limits& limits = job.launcher.limits();
  const Kind kind = job.work.kind;
  const int64_t lines = std::max(job.order(), kind == Kind::svd ? 0 : job.m / 8);
  const int64_t useful = ceil_div(lines, kind == Kind::svd ? 2 : kind == Kind::eig ? 16 : 4);
  const int64_t resident =
      std::min<int64_t>(ceil_div(blocks, limits.multiprocessors),
                        limits.shared_bytes_per_block / (shared_bytes + kStaticBytes));
  const int64_t most = job.element.bytes == 4 ? 32 : 16;
  const int64_t share = kBusyWarps / std::max<int64_t>(resident, 1);
  return static_cast<int>(std::clamp<int64_t>(std::min(useful, share), 1, most));
}

std::string source_of(const Job& job, const Method& method, const char* room, int threads,
                      const std::string& constants) {
  return fmt::format(
      "#include \"cuda/device/factor_{}.cuh\"\n"
      "using namespace wootz::cuda::factoring;\n"
      "extern \"C\" __global__ void __launch_bounds__({}, 1) kernel(Batch batch) {{\n"
      "  {}{}(Team<{}, Room::{}>(batch));\n"
      "}}\n",
      method.header, threads, constants, method.function, job.element.name, room);
}

Batch batch_of(const Job& job, const Layout& layout, int64_t slab) {
  const auto result = [&](int which) { return advance(job.output, job.work.offsets[which]); };
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  const Kind kind = job.work.kind;
  const bool never_fails = kind == Kind::lu || kind == Kind::determinant ||
                           kind == Kind::log_determinant || kind == Kind::qr;
  return {.a = job.a,
          .b = job.b,
          .results = {result(0), result(1), result(2)},
          .fault = never_fails ? nullptr : job.fault(),
          .workspaces = nullptr,
          .count = job.count,
          .m = narrow(job.m),
          .n = narrow(job.n),
          .sides = narrow(job.sides),
          .slab = narrow(slab),
          .vectors = narrow(job.vectors()),
          .pitch = narrow(layout.pitch),
          .lists = narrow(layout.lines * layout.pitch),
          .size = narrow(layout.size),
          .upper = job.work.upper};
}

bool run_in_threads(const Job& job, const Method& method) {
  const int64_t side = std::max({job.m, job.n, job.sides});
  if (side > kSmallSide || job.count < (side > kTinySide ? kSmallCount : kTinyCount)) return false;
  const Layout layout(job, method, job.sides);
  const int64_t bytes = layout.size * job.element.bytes;
  int threads = 128;
  while (threads > kWarp && threads * bytes > kTinyBlockBytes) threads /= 2;
  if (threads * bytes > kTinyBlockBytes) return false;
  const Batch batch = batch_of(job, layout, job.sides);
  const std::string constants = fmt::format(
      "batch.m = {}, batch.n = {}, batch.sides = batch.slab = {}, batch.vectors = {};\n  "
      "batch.pitch = {}, batch.lists = {}, batch.size = {}, batch.upper = {};\n  ",
      batch.m, batch.n, batch.sides, batch.vectors, batch.pitch, batch.lists, batch.size,
      batch.upper);
  job.launcher.launch(
      source_of(job, method, "thread", threads, constants),
      {dim3(ceil_div(job.count, threads)), dim3(threads), static_cast<size_t>(threads * bytes)},
      batch);
  return true;
}

}  // namespace

bool run_in_teams(const Job& job) {
  const Method method = method_of(job.work.kind);
  if (run_in_threads(job, method)) return true;

  const auto shared_bytes = static_cast<int64_t>(job.launcher.limits().shared_bytes_per_block);
  const int64_t capacity = (shared_bytes - kStaticBytes) / job.element.bytes;
  const int64_t slab = slab_of(job, capacity);
  const int64_t slabs = slab == 0 ? 1 : ceil_div(job.sides, slab);
  const Layout layout(job, method, slab);
  if (layout.size > kMostElements || slabs > kMostSlabs || job.count > INT32_MAX) return false;

  const bool fits = layout.size <= capacity;
  if (!fits && job.work.kind == Kind::eigh) return false;  // cuSOLVER takes the whole batch.
  // The whole GPU's time grows about as the order and the count, and a block's as the order's cube.
  const int64_t held = job.work.kind == Kind::svd ? job.order() * job.order() : job.m * job.n;
  const int64_t area = fits ? held : kGlobalSlowness * layout.size;
  const int64_t at_once = std::min<int64_t>(job.count, job.launcher.limits().multiprocessors);
  if (area > at_once * method.break_even * method.break_even) return false;

  Batch batch = batch_of(job, layout, slab);
  const int64_t bytes = layout.size * job.element.bytes;
  const Memory workspaces = fits ? Memory() : job.launcher.scratch(job.count * slabs * bytes);
  batch.workspaces = workspaces.data();
  const int64_t shared = fits ? bytes : 0;
  const int warps = warps_of(job, job.count * slabs, shared);
  job.launcher.launch(
      source_of(job, method, fits ? "block" : "global", job.element.bytes == 4 ? 1024 : 512, ""),
      {dim3(job.count, slabs), dim3(warps * kWarp), static_cast<size_t>(shared)}, batch);
  return true;
}

}  // namespace wootz::cuda::factoring
