#include "ops/fourier.h"

#include <cmath>

#include "core/routines/fourier.h"
#include "ops/views.h"
#include "wootz/arrangement.h"

namespace wootz::fft {
namespace {

array along(Transform kind, const array& a, const Fourier& work, Stream stream) {
  const int64_t terms = work.real ? work.length / 2 + 1 : work.length;
  const Dtype signal = work.real ? float32 : complex64;
  array input = astype(resize(a, work.axis, work.inverse ? terms : work.length, stream),
                       work.inverse ? complex64 : signal, stream);
  Shape shape = input.shape();
  shape[work.axis] = work.inverse ? work.length : terms;
  return make_array(kind.op, routine(kind.op, work, 1), shape, work.inverse ? signal : complex64,
                    stream, std::move(input));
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

// One routine for each axis. The real one is the first forward and the last backward.
array transform(Transform kind, const array& a, const Shape* sizes, const std::vector<int>& axes,
                FFTNorm norm, Where s) {
  if (sizes != nullptr && sizes->size() != axes.size()) {
    fail(kind.op, "The sizes {} do not match the {} axes.", to_string(*sizes), axes.size());
  }
  axis_flags(kind.op, axes, a.ndim());
  if (a.ndim() == 0) fail(kind.op, "The input must have at least one dimension.");
  const Stream stream = to_stream(s);
  array result = kind.real && !kind.inverse && !axes.empty() ? astype(a, float32, stream) : a;
  double points = 1;
  for (size_t step = 0; step < axes.size(); ++step) {
    const size_t i = kind.inverse ? step : axes.size() - 1 - step;
    Fourier work{checked_axis(kind.op, axes[i], a.ndim()), 0, kind.real && i + 1 == axes.size(),
                 kind.inverse, 1};
    const int64_t extent = a.shape()[work.axis];
    work.length = sizes != nullptr            ? (*sizes)[i]
                  : work.real && work.inverse ? 2 * extent - 2
                                              : extent;
    if (work.length <= 0) {
      fail(kind.op, "Cannot transform {} points along axis {}.", work.length, work.axis);
    }
    points *= static_cast<double>(work.length);
    if (step + 1 == axes.size() && norm != (kind.inverse ? FFTNorm::Forward : FFTNorm::Backward)) {
      work.scale = static_cast<float>(1 / (norm == FFTNorm::Ortho ? std::sqrt(points) : points));
    }
    result = along(kind, result, work, stream);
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
