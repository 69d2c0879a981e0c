// The short-time Fourier transform and its inverse, composed of views, transforms and sums.

#include "core/threads.h"
#include "ops/arguments.h"
#include "ops/fourier.h"
#include "ops/views.h"
#include "wootz/arrangement.h"

namespace wootz::fft {
namespace {

// Where no window reaches, the inverse divides by this in place of 0.
constexpr float kLeastEnvelope = 1e-8F;
// From here on, padding all the frames costs more than the stages that avoid it.
constexpr int64_t kManySamples = 1 << 20;

int64_t checked_hop(std::string_view op, int64_t n_fft, std::optional<int64_t> hop_length) {
  if (n_fft <= 0) fail(op, "n_fft is {}, but must be positive.", n_fft);
  const int64_t hop = hop_length.value_or(n_fft / 4);
  if (hop <= 0) fail(op, "hop_length is {}, but must be positive.", hop);
  return hop;
}

// Pads both ends of one axis.
array surround(const array& a, int axis, int64_t before, int64_t after, Stream stream,
               const std::string& mode = "constant") {
  if (before == 0 && after == 0) return a;
  std::vector<std::pair<int64_t, int64_t>> widths(a.ndim());
  widths[axis] = {before, after};
  return pad(a, widths, array(0), mode, stream);
}

array frame_window(std::string_view op, int64_t n_fft, std::optional<int64_t> win_length,
                   const std::optional<array>& window, Stream stream) {
  if (window && window->ndim() != 1) {
    fail(op, "The window must have one dimension, but has shape {}.", to_string(window->shape()));
  }
  const int64_t size = window ? window->shape()[0] : win_length.value_or(n_fft);
  if (size < 0 || size > n_fft) {
    fail(op, "The window's length is {}, but must be from 0 to n_fft, {}.", size, n_fft);
  }
  const int64_t before = (n_fft - size) / 2;
  return surround(window ? *window : ones({size}, float32, stream), 0, before,
                  n_fft - size - before, stream);
}

// A view of `a` in which its axes from `first` on are replaced.
array restride(const array& a, int first, const Shape& extents, const Strides& steps,
               int64_t offset, Stream stream) {
  Shape shape = a.shape();
  Strides strides = row_major_strides(shape);
  shape.resize(first);
  strides.resize(first);
  for (const int64_t extent : extents) shape.push_back(extent);
  for (const int64_t step : steps) strides.push_back(step);
  return as_strided(a, shape, strides, offset, stream);
}

// Sums [..., frames, length] with each frame `hop` later than the last, as [..., _, hop]. Frames
// are cut into pieces of one hop, so that a piece of the result is the sum of a diagonal of them.
array overlap_add(const array& frames, int64_t hop, Stream stream) {
  const int axis = frames.ndim() - 2;
  const int64_t count = frames.shape()[axis];
  const int64_t pieces = ceil_div(frames.shape().back(), hop);
  const int64_t width = pieces * hop;
  std::vector<std::pair<int64_t, int64_t>> widths(frames.ndim());
  widths[axis] = {pieces - 1, pieces - 1};
  widths.back() = {0, width - frames.shape().back()};
  const array diagonals =
      restride(pad(frames, widths, array(0), "constant", stream), axis,
               {count + pieces - 1, pieces, hop}, {width, width - hop, 1}, width - hop, stream);
  return sum(diagonals, -2, false, stream);
}

array normalise(const array& sums, const array& envelope, Stream stream) {
  return divide(sums, maximum(envelope, array(kLeastEnvelope), stream), stream);
}

array squares(const array& taper, Stream stream) {
  return square(astype(taper, promote_types(taper.dtype(), float32), stream), stream);
}

// The overlapping sum of the tapered frames, over that of the taper's squares.
array blend_padded(const array& frames, const array& taper, int64_t hop, Stream stream) {
  const array all = broadcast_to(squares(taper, stream), {frames.shape(-2), taper.size()}, stream);
  return normalise(overlap_add(multiply(frames, taper, stream), hop, stream),
                   overlap_add(all, hop, stream), stream);
}

// The same, but many frames are read in place: only near the ends is a diagonal short of pieces.
// A piece that overhangs its frame reads the start of the next, where its weights are 0.
array blend(const array& frames, const array& taper, int64_t hop, Stream stream) {
  const int axis = frames.ndim() - 2;
  const int64_t count = frames.shape()[axis];
  const int64_t length = taper.size();
  const int64_t pieces = ceil_div(length, hop);
  const int64_t edge = pieces - 1;
  if (edge == 0 || count < 2 * pieces || frames.size() < kManySamples) {
    return blend_padded(frames, taper, hop, stream);
  }
  const auto end = [&](const Slice& of_frames, const Slice& of_result) {
    const array few = slice_axis(frames, axis, of_frames, stream);
    return slice_axis(blend_padded(few, taper, hop, stream), axis, of_result, stream);
  };
  const array weights = reshape(resize(taper, 0, pieces * hop, stream), {pieces, hop}, stream);
  const array diagonals = restride(frames, axis, {count - edge, pieces, hop},
                                   {length, hop - length, 1}, edge * length, stream);
  const array middle = normalise(sum(multiply(diagonals, weights, stream), -2, false, stream),
                                 sum(squares(weights, stream), 0, false, stream), stream);
  return concatenate({end({0, edge}, {0, edge}), middle, end({-edge}, {edge})}, axis, stream);
}

}  // namespace

array stft(const array& x, int64_t n_fft, std::optional<int64_t> hop_length,
           std::optional<int64_t> win_length, const std::optional<array>& window, bool center,
           const std::string& pad_mode, FFTNorm norm, std::optional<bool> onesided, Where s) {
  if (x.ndim() == 0) fail("stft", "The input must have at least one dimension.");
  const Stream stream = to_stream(s);
  const int64_t hop = checked_hop("stft", n_fft, hop_length);
  array taper = frame_window("stft", n_fft, win_length, window, stream);
  const int axis = x.ndim() - 1;
  const int64_t margin = center ? n_fft / 2 : 0;
  const array signal = surround(x, axis, margin, margin, stream, pad_mode);
  const int64_t samples = signal.shape().back();
  if (x.shape().back() == 0 || samples < n_fft) {
    fail("stft", "A signal of {} samples is too short for n_fft, {}.", x.shape().back(), n_fft);
  }
  array frames = restride(signal, axis, {(samples - n_fft) / hop + 1, n_fft}, {hop, 1}, 0, stream);
  Transform kind{"stft", onesided.value_or(x.dtype() != complex64), false};
  if (stream.device.type == Device::gpu && taper.dtype() != complex64) {
    taper = astype(taper, float32, stream);
    kind.taper = &taper;
  } else {
    frames = multiply(astype(frames, promote_types(x.dtype(), float32), stream), taper, stream);
  }
  return swapaxes(transform(kind, frames, nullptr, {-1}, norm, stream), -1, -2, stream);
}

array istft(const array& spectra, std::optional<int64_t> n_fft, std::optional<int64_t> hop_length,
            std::optional<int64_t> win_length, const std::optional<array>& window, bool center,
            FFTNorm norm, std::optional<bool> onesided, std::optional<int64_t> length, Where s) {
  if (spectra.ndim() < 2 || spectra.shape().back() == 0) {
    fail("istft", "Shape {} is not [..., frequencies, frames] with a frame at least.",
         to_string(spectra.shape()));
  }
  const Stream stream = to_stream(s);
  const Transform kind{"istft", onesided.value_or(true), true};
  const int axis = spectra.ndim() - 2;
  const int64_t terms = spectra.shape()[axis];
  const int64_t count = spectra.shape().back();
  const Shape size = {n_fft.value_or(kind.real ? 2 * terms - 2 : terms)};
  const int64_t hop = checked_hop("istft", size[0], hop_length);
  const array taper = frame_window("istft", size[0], win_length, window, stream);

  const array frames =
      astype(transform(kind, swapaxes(spectra, -1, -2, stream), &size, {-1}, norm, stream), float32,
             stream);
  const array signal = flatten(blend(frames, taper, hop, stream), -2, -1, stream);

  const int64_t margin = center ? size[0] / 2 : 0;
  const int64_t samples = size[0] + (count - 1) * hop;
  Shape start(signal.ndim(), 0);
  Shape stop = signal.shape();
  start[axis] = margin;
  stop[axis] = samples;
  return resize(slice(signal, start, stop, stream), axis,
                std::max<int64_t>(length.value_or(samples - 2 * margin), 0), stream);
}

}  // namespace wootz::fft
