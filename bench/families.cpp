// Times each family through C++ on the default device, with allocation and synchronisation.

#include <benchmark/benchmark.h>
#include <wootz/wootz.h>

#include <cmath>
#include <random>

namespace mx = wootz;

namespace {

using Arrays = std::vector<mx::array>;

mx::array evaluated(const mx::array& a) {
  mx::eval(a);
  return a;
}

struct Inputs {
  explicit Inputs(int64_t size) : size(size) {}

  template <class Distribution>
  mx::array draw(Distribution distribution) {
    std::vector<typename Distribution::result_type> values(size);
    for (auto& value : values) value = distribution(random);
    return mx::array(values.begin(), {size});
  }

  int64_t size;
  std::mt19937 random;
  mx::array a = draw(std::normal_distribution<float>());
  mx::array b = draw(std::normal_distribution<float>());
  mx::array integers = draw(std::uniform_int_distribution<int32_t>(1, INT32_MAX));
  mx::array mask = evaluated(integers % 2 == 0);
  mx::array bins = evaluated(integers % 50);
  mx::array slots = evaluated(integers % (size / 8));
};

// As many whole rows of `length` as fit.
mx::array rows(const mx::array& a, int64_t length) {
  return mx::reshape(mx::slice(a, {0}, {a.size() / length * length}), {-1, length});
}

mx::array square(const mx::array& a) {
  const auto side = static_cast<int64_t>(std::sqrt(a.size()));
  return mx::slice(rows(a, side), {0, 0}, {side, side});
}

mx::array scatter(const Inputs& in, const mx::array& indices, int64_t slots, mx::Combine combine) {
  return mx::index_update(mx::zeros({slots}), {indices}, in.a, combine);
}

Arrays huber(const Inputs& in) {
  const mx::array error = mx::abs(in.a - in.b);
  return {mx::where(error < 1, 0.5 * error * error, error - 0.5)};
}

Arrays layer_norm(const Inputs& in) {
  const mx::array x = rows(in.a, 500);
  const mx::array centred = x - mx::mean(x, -1, true);
  return {centred * mx::rsqrt(mx::mean(centred * centred, -1, true) + 1e-5)};
}

// Images of 10 by 10 pixels and 10 channels, and 10 filters of 3 by 3.
Arrays convolution(const Inputs& in) {
  return {mx::conv2d(mx::reshape(in.a, {-1, 10, 10, 10}),
                     mx::reshape(mx::slice(in.b, {0}, {900}), {10, 3, 3, 10}))};
}

using In = const Inputs&;
using enum mx::Combine;

const std::pair<const char*, Arrays (*)(In)> kPrograms[] = {
    {"binary/add", [](In in) { return Arrays{in.a + in.b}; }},
    {"binary/transposed", [](In in) { return Arrays{::square(in.a) + transpose(::square(in.b))}; }},
    {"binary/logaddexp", [](In in) { return Arrays{mx::logaddexp(in.a, in.b)}; }},
    {"divmod/int32", [](In in) { return mx::divmod(in.integers, in.slots); }},
    {"select/where", [](In in) { return Arrays{mx::where(in.mask, in.a, in.b)}; }},
    {"select/huber", huber},
    {"scatter/spread", [](In in) { return Arrays{scatter(in, in.slots, in.size / 8, add)}; }},
    {"scatter/bins", [](In in) { return Arrays{scatter(in, in.bins, 50, add)}; }},
    {"scatter/max", [](In in) { return Arrays{scatter(in, in.bins, 50, maximum)}; }},
    {"sort/flat", [](In in) { return Arrays{mx::sort(in.a)}; }},
    {"sort/argsort", [](In in) { return Arrays{mx::argsort(in.a)}; }},
    {"sort/rows_of_24", [](In in) { return Arrays{mx::sort(rows(in.a, 24), 1)}; }},
    {"sort/top_40", [](In in) { return Arrays{mx::topk(in.a, 40)}; }},
    {"reduce/columns", [](In in) { return Arrays{mx::sum(::square(in.a), 0)}; }},
    {"reduce/cumsum", [](In in) { return Arrays{mx::cumsum(in.a, 0)}; }},
    {"rows/softmax", [](In in) { return Arrays{mx::softmax(rows(in.a, 500), -1)}; }},
    {"rows/layer_norm", layer_norm},
    {"product/square", [](In in) { return Arrays{matmul(::square(in.a), ::square(in.b))}; }},
    {"product/convolution", convolution},
    {"fft/rows", [](In in) { return Arrays{mx::fft::rfft(rows(in.a, 500))}; }},
    {"linalg/inverse", [](In in) { return Arrays{mx::linalg::inv(::square(in.a))}; }},
    {"random/normal", [](In in) { return Arrays{mx::random::normal({in.size})}; }},
    {"search/nonzero", [](In in) { return Arrays{mx::flatnonzero(in.mask)}; }},
};

void measure(benchmark::State& state, Arrays (*program)(In)) {
  const Inputs inputs(state.range(0));
  mx::eval(program(inputs));  // Compiles and uploads, on a GPU.
  while (state.KeepRunning()) mx::eval(program(inputs));
  state.SetItemsProcessed(state.iterations() * inputs.size);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("device", mx::to_string(mx::default_device()));
  for (const auto& [name, program] : kPrograms) {
    benchmark::RegisterBenchmark(name, measure, program)
        ->Arg(1'000)
        ->Arg(200'000)
        ->Arg(6'000'000)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}
