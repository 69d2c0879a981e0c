#include "cuda/linalg/glue.h"

namespace wootz::cuda::factoring {

std::string Glue::source(const char* function, std::string_view types,
                         std::initializer_list<const char*> parameters) const {
  std::string declared;
  std::string passed;
  for (char name = 'a'; const char* parameter : parameters) {
    const char* const comma = name == 'a' ? "" : ", ";
    declared += fmt::format("{}{} {}", comma, parameter, name);
    passed += fmt::format("{}{}", comma, name++);
  }
  return fmt::format(
      "#include \"cuda/device/factor_{}.cuh\"\n"
      "using namespace wootz::cuda::factoring;\n"
      "extern \"C\" __global__ void kernel({}) {{ {}{}({}); }}\n",
      header_, declared, function, types.empty() ? "" : fmt::format("<{}>", types), passed);
}

Grid Glue::grid(int64_t threads) {
  return {dim3(ceil_div(threads, kGlueThreads)), dim3(kGlueThreads)};
}

void Glue::move(const Element& from, const Element& to, const Move& move) const {
  const int side = tile_side(std::min(from.bytes, to.bytes));
  const int64_t tiles = ceil_div(move.rows, side) * ceil_div(move.columns, side);
  launcher_.launch(source("move", fmt::format("{}, {}", from.name, to.name), {"Move"}),
                   grid(tiles * kGlueThreads), move);
}

void Glue::cross(const Element& element, void* a, void* b, void* products, int64_t size) const {
  launcher_.launch(
      source("cross", element.name, {"Pointer", "Pointer", "Pointer", "long long"}),
      {dim3(ceil_div(size, int64_t{kCrossThreads} * kCrossSteps)), dim3(kCrossThreads)}, a, b,
      products, size);
}

}  // namespace wootz::cuda::factoring
