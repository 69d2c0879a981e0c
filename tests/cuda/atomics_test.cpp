#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "cuda/compiler.h"
#include "cuda/stream_launcher.h"
#include "cuda/type_name.h"
#include "scalar/apply.h"

namespace wootz::cuda {
namespace {

enum Action : uint8_t {
  kAdd,
  kMultiply,
  kMinimum,
  kMaximum,
  kAnd,
  kOr,
  kExchange,
  kStore,
  kActions
};

// Each thread acts once on one of some adjacent cells, and records the value that it met.
constexpr const char* kSource = R"(#include "cuda/device/atomics.cuh"
using namespace wootz;

template <class T>
T act(int action, T* cell, T value) {
  if (action == 0) return atomic::add(cell, value);
  if (action == 1) return atomic::multiply(cell, value);
  if (action == 2) return atomic::minimum(cell, value);
  if (action == 3) return atomic::maximum(cell, value);
  if constexpr (atomic::HasBits<T>) {
    if (action == 4) return atomic::bitwise_and(cell, value);
    if (action == 5) return atomic::bitwise_or(cell, value);
  }
  if (action == 6) {
    T expected = {};
    while (!atomic::compare_exchange(cell, expected, value)) {
    }
    return expected;
  }
  atomic::store(cell, value);
  return atomic::load(cell);
}

extern "C" __global__ void kernel(int action, T* cells, const int* chosen, const T* values, T* met) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  met[thread] = act(action, cells + chosen[thread], values[thread]);
})";

constexpr int kBlocks = 16;
constexpr int kThreads = kBlocks * 128;
constexpr int kCells = 8;
// Cells 0 and 5 are neighbours that no thread names.
constexpr int kNamedCells[] = {1, 2, 3, 4, 6, 7};
constexpr int kNanCell = 2;
constexpr int kSubnormalCell = 3;

std::string source_for(Dtype dtype) {
  return fmt::format("#include \"scalar/types.h\"\nnamespace wootz {{ using T = {}; }}\n{}",
                     type_name(dtype), kSource);
}

// Elements of any dtype, as their bits, so that the checks are compiled once.
struct Arithmetic {
  explicit Arithmetic(Dtype dtype) : dtype(dtype) {}

  uint64_t draw(std::mt19937_64& random, int cell) const {
    if (!is_inexact(dtype))
      return dtype == bool_ ? random() % 2 : random() >> (64 - 8 * size_of(dtype));
    if (cell == kSubnormalCell) return random() % 4;
    const double sign = random() % 2 == 0 ? 1 : -1;
    const double value =
        cell == kNanCell && random() % 2 == 0 ? NAN : 1 + 0.01 * sign * (random() % 5);
    const complex64_t number(sign * value, 0.125);
    uint64_t bits = 0;
    convert(&number, complex64, &bits, dtype, 1);
    return bits;
  }

  uint64_t apply(Action action, uint64_t a, uint64_t b) const {
    if (action == kExchange) return b;
    if (action == kAnd) return a & b;
    if (action == kOr) return a | b;
    return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> uint64_t {
      const T x = scalar::bit_cast<T>(static_cast<scalar::Bits<T>>(a));
      const T y = scalar::bit_cast<T>(static_cast<scalar::Bits<T>>(b));
      const T result = action == kAdd        ? scalar::apply<scalar::Add>(x, y)
                       : action == kMultiply ? scalar::apply<scalar::Multiply>(x, y)
                       : action == kMinimum  ? scalar::apply<scalar::Minimum>(x, y)
                                             : scalar::apply<scalar::Maximum>(x, y);
      return scalar::bit_cast<scalar::Bits<T>>(result);
    });
  }

  // The bits, or one pattern for every NaN, since arithmetic does not fix a NaN's payload.
  uint64_t canonical(uint64_t bits) const {
    complex64_t number;
    convert(&bits, dtype, &number, complex64, 1);
    return std::isnan(number.real()) || std::isnan(number.imag()) ? ~uint64_t{0} : bits;
  }

  Dtype dtype;
};

class DeviceVector {
 public:
  DeviceVector(Gpu& gpu, const std::vector<uint64_t>& items, size_t size)
      : gpu_(gpu), size_(size), bytes_(items.size() * size), memory_(gpu.allocate(bytes_.size())) {
    for (size_t i = 0; i < items.size(); ++i) std::memcpy(&bytes_[i * size], &items[i], size);
    gpu.upload(data(), bytes_.data(), bytes_.size());
  }

  std::byte* data() const { return memory_.data(); }

  std::vector<uint64_t> read() {
    gpu_.synchronize();
    gpu_.download(bytes_.data(), data(), bytes_.size());
    std::vector<uint64_t> items(bytes_.size() / size_);
    for (size_t i = 0; i < items.size(); ++i) std::memcpy(&items[i], &bytes_[i * size_], size_);
    return items;
  }

 private:
  Gpu& gpu_;
  size_t size_;
  std::vector<std::byte> bytes_;
  Memory memory_;
};

// No update is lost or torn if the values that a cell took, which are its first and what each
// thread made of the value it met, are also the values that were met, and its last.
void check_under_contention(Gpu& gpu, Dtype dtype, Action action) {
  const Arithmetic arithmetic(dtype);
  std::mt19937_64 random(action);
  std::vector<uint64_t> first(kCells);
  std::vector<uint64_t> chosen(kThreads);
  std::vector<uint64_t> values(kThreads);
  for (int cell = 0; cell < kCells; ++cell) first[cell] = arithmetic.draw(random, cell);
  for (int thread = 0; thread < kThreads; ++thread) {
    chosen[thread] = kNamedCells[random() % std::size(kNamedCells)];
    values[thread] = arithmetic.draw(random, static_cast<int>(chosen[thread]));
  }
  DeviceVector cells(gpu, first, size_of(dtype));
  const DeviceVector device_chosen(gpu, chosen, sizeof(int));
  const DeviceVector device_values(gpu, values, size_of(dtype));
  DeviceVector device_met(gpu, values, size_of(dtype));
  StreamLauncher(gpu).launch(source_for(dtype), {kBlocks, kThreads / kBlocks}, int{action},
                             cells.data(), device_chosen.data(), device_values.data(),
                             device_met.data());
  const std::vector<uint64_t> last = cells.read();
  const std::vector<uint64_t> met = device_met.read();

  EXPECT_EQ(last[0], first[0]);
  EXPECT_EQ(last[5], first[5]);
  for (const uint64_t cell : kNamedCells) {
    std::vector<uint64_t> taken;
    std::vector<uint64_t> seen = {arithmetic.canonical(last[cell])};
    if (action != kStore) taken.push_back(arithmetic.canonical(first[cell]));
    for (int thread = 0; thread < kThreads; ++thread) {
      if (chosen[thread] != cell) continue;
      seen.push_back(arithmetic.canonical(met[thread]));
      taken.push_back(arithmetic.canonical(
          action == kStore ? values[thread]
                           : arithmetic.apply(action, met[thread], values[thread])));
    }
    std::ranges::sort(taken);
    std::ranges::sort(seen);
    if (action == kStore) seen.erase(std::unique(seen.begin(), seen.end()), seen.end());
    EXPECT_TRUE(std::ranges::includes(taken, seen))
        << "action " << int{action} << ", cell " << cell;
  }
}

class Atomics : public ::testing::TestWithParam<int> {
 protected:
  const Dtype dtype_ = static_cast<Dtype>(GetParam());
};

TEST_P(Atomics, CompileForTheOldestAndNewestGpus) {
  EXPECT_FALSE(compile(source_for(dtype_), GetParam() % 2 == 0 ? 75 : 120).empty());
}

TEST_P(Atomics, LoseNoUpdateAndSpareTheirNeighbours) {
  if (usable_gpus().empty()) GTEST_SKIP() << "There is no GPU.";
  for (int action = 0; action < kActions; ++action) {
    if ((action == kAnd || action == kOr) && is_inexact(dtype_)) continue;
    check_under_contention(*usable_gpus()[0], dtype_, static_cast<Action>(action));
  }
}

INSTANTIATE_TEST_SUITE_P(EveryDtype, Atomics, ::testing::Range(0, kDtypeCount),
                         [](const auto& test) {
                           return std::string(to_string(static_cast<Dtype>(test.param)));
                         });

}  // namespace
}  // namespace wootz::cuda
