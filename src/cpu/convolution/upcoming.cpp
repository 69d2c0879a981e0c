#include "cpu/convolution/upcoming.h"

#include <algorithm>

#include "core/threads.h"
#include "cpu/gemm/kernels.h"

namespace wootz::cpu::convolution {
namespace {

// A smaller input is likely to be in the cache, and more lines would not stay there.
constexpr int64_t kColdBytes = 2 << 20;
constexpr int64_t kMostLines = 6144;

}  // namespace

void Upcoming::expect(const Problem& problem, const Box& box, int64_t first, int64_t channels,
                      int64_t turns) {
  const int64_t size = size_of(problem.dtype);
  next_ = count_ = 0;
  if (problem.size[0] * problem.input_steps[0] * size < kColdBytes) return;
  Box read{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t origin = problem.origin(box, axis);
    read.first[axis] = std::max<int64_t>(0, origin);
    read.count[axis] =
        std::min(problem.size[axis], origin + problem.reach(box, axis) + 1) - read.first[axis];
    if (read.count[axis] <= 0) return;
  }
  const int64_t pitch = problem.input_steps[kLast] * size;
  int64_t runs = read.count[kLast];
  int64_t bytes = channels * size;
  if (bytes == pitch) bytes *= std::exchange(runs, 1);
  const int64_t count = volume(read.count) / read.count[kLast] * runs * ceil_div(bytes, kLineBytes);
  if (count > kMostLines) return;
  if (std::ssize(lines_) < count) lines_.resize(count);
  const std::byte** next = lines_.data();
  const std::byte* corner = problem.input + (dot(read.first, problem.input_steps) + first) * size;
  for_each_line(read.count, [&](const Index& line) {
    const std::byte* run = corner + dot(line, problem.input_steps) * size;
    for (int64_t i = 0; i < runs; ++i, run += pitch) {
      for (int64_t byte = 0; byte < bytes; byte += kLineBytes) *next++ = run + byte;
    }
  });
  count_ = count;
  share_ = ceil_div(count, std::max<int64_t>(1, turns));
}

}  // namespace wootz::cpu::convolution
