#include "ops/fourier.h"

#include <cmath>
#include <span>

#include "core/routines/fourier.h"
#include "ops/views.h"
#include "wootz/arrangement.h"

namespace wootz::fft {
namespace {

// The most axes in one routine on a GPU.
constexpr size_t kGpuRank = 3;
// For Routine::dense.
constexpr uint32_t kDenseInput = 1;
constexpr uint32_t kDenseTaper = 2;

struct Axis {
  int index;
  int64_t length;
};

// One routine over all of `axes`. If it is real, the last of them is the halved one.
array along(Transform kind, array a, std::span<const Axis> axes, float scale, Stream stream) {
  const int axis = axes.back().index;
  const int64_t length = axes.back().length;
  const int64_t terms = kind.real ? length / 2 + 1 : length;
  const Dtype signal = kind.real ? float32 : complex64;
  for (const Axis& each : axes) {
    a = resize(a, each.index, kind.inverse && each.index == axis ? terms : each.length, stream);
  }
  const bool on_cpu = stream.device.type == Device::cpu;
  if (on_cpu || kind.real || a.dtype() != float32) {
    a = astype(a, kind.inverse ? complex64 : signal, stream);
  }
  Fourier work{axis, length, kind.real, kind.inverse, scale, static_cast<int>(axes.size())};
  const auto apply = [&](array input, uint32_t dense) {
    Shape shape = input.shape();
    shape[work.axis] = kind.inverse ? length : terms;
    array result = make_array(kind.op, routine(kind.op, work, dense), shape,
                              kind.inverse ? signal : complex64, stream, std::move(input));
    if (kind.taper != nullptr) result.node()->inputs.push_back(*kind.taper);
    return result;
  };
  if (on_cpu) return apply(std::move(a), kDenseInput);

  // The transformed axes stay last in memory, which saves the pass that would move them back.
  work.axis = a.ndim() - 1;
  std::vector<int> order = all_axes(a.ndim());
  for (const Axis& each : axes) {
    std::erase(order, each.index);
    order.push_back(each.index);
  }
  if (std::ranges::is_sorted(order)) return apply(std::move(a), kDenseTaper);
  std::vector<int> back(order.size());
  for (int i = 0; i <= work.axis; ++i) back[order[i]] = i;
  return transpose(apply(transpose(a, order, stream), kDenseTaper), back, stream);
}

array shift(std::string_view op, const array& a, const std::vector<int>& axes, int sign, Where s) {
  Shape shifts;
  for (const int axis : axes) {
    shifts.push_back(sign * (a.shape()[checked_axis(op, axis, a.ndim())] / 2));
  }
  return axes.empty() ? a : roll(a, shifts, axes, s);
}

// The first `count` frequencies. Those from `negative` on wrap around.
array frequencies(std::string_view op, int64_t n, double d, int64_t count, int64_t negative,
                  Where s) {
  if (n <= 0) fail(op, "n is {}, but must be positive.", n);
  if (d == 0) fail(op, "The spacing d must not be 0.");
  const auto number = [](auto value) { return array(static_cast<double>(value), float64); };
  const array index = arange(static_cast<double>(count), float64, s);
  const array cycles =
      where(less(index, number(negative), s), index, subtract(index, number(n), s), s);
  return astype(divide(cycles, number(n * d), s), float32, s);
}

}  // namespace

array resize(const array& a, int axis, int64_t size, Stream stream) {
  Shape shape = a.shape();
  if (shape[axis] == size) return a;
  if (shape[axis] > size) return slice_axis(a, axis, {0, size}, stream);
  shape[axis] = size - shape[axis];
  return concatenate({a, zeros(shape, a.dtype(), stream)}, axis, stream);
}

// One routine for each axis, or each few. The real one is the first forward and the last backward.
array transform(Transform kind, const array& a, const Shape* sizes, const std::vector<int>& axes,
                FFTNorm norm, Where s) {
  if (sizes != nullptr && sizes->size() != axes.size()) {
    fail(kind.op, "The sizes {} do not match the {} axes.", to_string(*sizes), axes.size());
  }
  axis_flags(kind.op, axes, a.ndim());
  if (a.ndim() == 0) fail(kind.op, "The input must have at least one dimension.");
  const Stream stream = to_stream(s);
  array result = kind.real && !kind.inverse && !axes.empty() ? astype(a, float32, stream) : a;
  SmallVector<Axis, 4> all;
  double points = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = checked_axis(kind.op, axes[i], a.ndim());
    const bool halved = kind.real && kind.inverse && i + 1 == axes.size();
    const int64_t extent = a.shape()[axis];
    const int64_t length = sizes != nullptr ? (*sizes)[i] : halved ? 2 * extent - 2 : extent;
    if (length <= 0) fail(kind.op, "Cannot transform {} points along axis {}.", length, axis);
    points *= static_cast<double>(length);
    all.push_back({axis, length});
  }
  const bool scales = norm != (kind.inverse ? FFTNorm::Forward : FFTNorm::Backward);
  const double scale = scales ? 1 / (norm == FFTNorm::Ortho ? std::sqrt(points) : points) : 1;
  const size_t rank = stream.device.type == Device::cpu ? 1 : kGpuRank;
  const size_t steps = (all.size() + rank - 1) / rank;
  for (size_t step = 0; step < steps; ++step) {
    const size_t end = all.size() - (kind.inverse ? steps - 1 - step : step) * rank;
    Transform part = kind;
    part.real = kind.real && end == all.size();
    result = along(part, std::move(result), std::span(all).first(end).last(std::min(rank, end)),
                   step + 1 == steps ? static_cast<float>(scale) : 1, stream);
  }
  return result;
}

#define WOOTZ_FFT_AXES(name, real, inverse)                                                  \
  array name(const array& a, const Shape& sizes, const std::vector<int>& axes, FFTNorm norm, \
             Where s) {                                                                      \
    return transform({#name, real, inverse}, a, &sizes, axes, norm, s);                      \
  }                                                                                          \
  array name(const array& a, const std::vector<int>& axes, FFTNorm norm, Where s) {          \
    return transform({#name, real, inverse}, a, nullptr, axes, norm, s);                     \
  }
#define WOOTZ_FFT(name, real, inverse)                                        \
  array name(const array& a, int64_t size, int axis, FFTNorm norm, Where s) { \
    const Shape sizes = {size};                                               \
    return transform({#name, real, inverse}, a, &sizes, {axis}, norm, s);     \
  }                                                                           \
  array name(const array& a, int axis, FFTNorm norm, Where s) {               \
    return transform({#name, real, inverse}, a, nullptr, {axis}, norm, s);    \
  }                                                                           \
  WOOTZ_FFT_AXES(name##2, real, inverse)                                      \
  WOOTZ_FFT_AXES(name##n, real, inverse)                                      \
  array name##n(const array& a, FFTNorm norm, Where s) {                      \
    return name##n(a, all_axes(a.ndim()), norm, s);                           \
  }
WOOTZ_FFT(fft, false, false)
WOOTZ_FFT(ifft, false, true)
WOOTZ_FFT(rfft, true, false)
WOOTZ_FFT(irfft, true, true)
#undef WOOTZ_FFT
#undef WOOTZ_FFT_AXES

array fftshift(const array& a, const std::vector<int>& axes, Where s) {
  return shift("fftshift", a, axes, 1, s);
}

array ifftshift(const array& a, const std::vector<int>& axes, Where s) {
  return shift("ifftshift", a, axes, -1, s);
}

array fftshift(const array& a, Where s) { return fftshift(a, all_axes(a.ndim()), s); }
array ifftshift(const array& a, Where s) { return ifftshift(a, all_axes(a.ndim()), s); }

array fftfreq(int64_t n, double d, Where s) {
  return frequencies("fftfreq", n, d, n, n / 2 + n % 2, s);
}

array rfftfreq(int64_t n, double d, Where s) {
  return frequencies("rfftfreq", n, d, n / 2 + 1, n, s);
}

}  // namespace wootz::fft
