#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wootz/array.h"

namespace wootz {

/// Multiplies the last axis by a Hadamard matrix, and by `scale`, which by default keeps norms.
/// The axis's size is a power of two, times 1, 12, 20 or 28.
array hadamard_transform(const array& a, std::optional<double> scale = {}, Where s = {});

// Symmetric windows of `size` points, in float32.
array bartlett(int64_t size, Where s = {});
array blackman(int64_t size, Where s = {});
array hamming(int64_t size, Where s = {});
array hanning(int64_t size, Where s = {});

// Discrete Fourier transforms of any length, computed in float32. A spectrum is complex64.
namespace fft {

/// The direction that divides by the number of points. With Ortho, each divides by its root.
enum class FFTNorm : uint8_t { Backward, Ortho, Forward };

// A size is the signal's, n, along an axis. The input is cut or padded with zeros to fit it.
// `rfft` takes the real part, and gives the first n / 2 + 1 terms along the last of its axes.
// `irfft` undoes it, and takes n to be even unless told.
#define WOOTZ_FFT(name)                                                                         \
  array name(const array& a, int64_t size, int axis, FFTNorm norm = {}, Where s = {});          \
  array name(const array& a, int axis = -1, FFTNorm norm = {}, Where s = {});                   \
  array name##2(const array& a, const Shape& sizes, const std::vector<int>& axes,               \
                FFTNorm norm = {}, Where s = {});                                               \
  array name##2(const array& a, const std::vector<int>& axes = {-2, -1}, FFTNorm norm = {},     \
                Where s = {});                                                                  \
  array name##n(const array& a, const Shape& sizes, const std::vector<int>& axes,               \
                FFTNorm norm = {}, Where s = {});                                               \
  array name##n(const array& a, const std::vector<int>& axes, FFTNorm norm = {}, Where s = {}); \
  array name##n(const array& a, FFTNorm norm = {}, Where s = {});
WOOTZ_FFT(fft)
WOOTZ_FFT(ifft)
WOOTZ_FFT(rfft)
WOOTZ_FFT(irfft)
#undef WOOTZ_FFT

/// Rolls frequency 0 to the middle of each of `axes`, or of every axis.
array fftshift(const array& a, const std::vector<int>& axes, Where s = {});
array fftshift(const array& a, Where s = {});
array ifftshift(const array& a, const std::vector<int>& axes, Where s = {});
array ifftshift(const array& a, Where s = {});

/// The frequency of each term of a transform of `n` samples that are `d` apart.
array fftfreq(int64_t n, double d = 1, Where s = {});
array rfftfreq(int64_t n, double d = 1, Where s = {});

/// The spectra of overlapping frames of the last axis, as [..., frequencies, frames]. Frames start
/// `hop_length` apart, by default n_fft / 4. `window`, or else `win_length` ones, is centred in
/// each. With `center`, the signal is first padded by n_fft / 2 at both ends.
array stft(const array& x, int64_t n_fft = 2048, std::optional<int64_t> hop_length = {},
           std::optional<int64_t> win_length = {}, const std::optional<array>& window = {},
           bool center = true, const std::string& pad_mode = "reflect", FFTNorm norm = {},
           std::optional<bool> onesided = {}, Where s = {});

/// The real signal whose `stft` is nearest to `spectra`, cut or padded to `length`.
array istft(const array& spectra, std::optional<int64_t> n_fft = {},
            std::optional<int64_t> hop_length = {}, std::optional<int64_t> win_length = {},
            const std::optional<array>& window = {}, bool center = true, FFTNorm norm = {},
            std::optional<bool> onesided = {}, std::optional<int64_t> length = {}, Where s = {});

}  // namespace fft
}  // namespace wootz
