// The module `fft`, the Hadamard transform and the windows.

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <wootz/fft.h>

#include "bindings.h"

namespace wootz::python {
namespace {

using fft::FFTNorm;
using Size = std::optional<int64_t>;

FFTNorm to_norm(std::string_view op, const std::string& name) {
  if (name == "backward") return FFTNorm::Backward;
  if (name == "ortho") return FFTNorm::Ortho;
  if (name == "forward") return FFTNorm::Forward;
  throw std::invalid_argument(
      fmt::format("[{}] norm is '{}', not 'backward', 'ortho' or 'forward'.", op, name));
}

// Each pair is the two overloads of one function: with sizes, and without.
struct OneAxis {
  array (*sized)(const array&, int64_t, int, FFTNorm, Where);
  array (*plain)(const array&, int, FFTNorm, Where);
};
struct ManyAxes {
  array (*sized)(const array&, const Shape&, const std::vector<int>&, FFTNorm, Where);
  array (*plain)(const array&, const std::vector<int>&, FFTNorm, Where);
};

constexpr const char* kNormDoc =
    "`norm` names the direction that divides by the number of points, \"backward\" or\n"
    "\"forward\". With \"ortho\" each divides by its root.";

void def_one(nb::module_& m, const char* name, OneAxis op, const char* summary) {
  const auto function = [name, op](const array& a, Size n, int axis, const std::string& norm,
                                   Where s) {
    return n ? op.sized(a, *n, axis, to_norm(name, norm), s)
             : op.plain(a, axis, to_norm(name, norm), s);
  };
  const std::string doc =
      fmt::format("{}\n\nThe input is cut or padded with zeros to fit a signal of `n` points.\n{}",
                  summary, kNormDoc);
  m.def(name, function, "a"_a, "n"_a = nb::none(), "axis"_a = -1, "norm"_a = "backward",
        stream_argument(), doc.c_str());
}

void def_many(nb::module_& m, const char* name, ManyAxes op, const nb::object& default_axes,
              const char* summary) {
  const auto function = [name, op](const array& a, const std::optional<Shape>& sizes,
                                   const std::optional<Axes>& axes, const std::string& norm,
                                   Where s) {
    if (!sizes) return op.plain(a, axes_of(a, axes), to_norm(name, norm), s);
    if (!axes) throw std::invalid_argument(fmt::format("[{}] `s` needs `axes` too.", name));
    return op.sized(a, *sizes, *axes, to_norm(name, norm), s);
  };
  const std::string doc = fmt::format(
      "{}\n\nThe input is cut or padded with zeros to fit a signal of sizes `s` along `axes`.\n{}",
      summary, kNormDoc);
  m.def(name, function, "a"_a, "s"_a = nb::none(), "axes"_a.none() = default_axes,
        "norm"_a = "backward", stream_argument(), doc.c_str());
}

void bind_transforms(nb::module_& m) {
  using namespace fft;
  def_one(m, "fft", {fft::fft, fft::fft}, "The discrete Fourier transform along `axis`.");
  def_one(m, "ifft", {ifft, ifft}, "The inverse of `fft`.");
  def_one(m, "rfft", {rfft, rfft}, "The first `n // 2 + 1` terms of the real part's `fft`.");
  def_one(m, "irfft", {irfft, irfft}, "The inverse of `rfft`. By default `n` is even.");

  const nb::object two = nb::cast(std::vector<int>{-2, -1});
  def_many(m, "fft2", {fft2, fft2}, two, "`fft` along two axes.");
  def_many(m, "ifft2", {ifft2, ifft2}, two, "The inverse of `fft2`.");
  def_many(m, "rfft2", {rfft2, rfft2}, two,
           "`rfft` along one axis and `fft` along the one before.");
  def_many(m, "irfft2", {irfft2, irfft2}, two, "The inverse of `rfft2`.");

  const nb::object all = nb::none();
  def_many(m, "fftn", {fftn, fftn}, all, "`fft` along each of `axes`, or along every axis.");
  def_many(m, "ifftn", {ifftn, ifftn}, all, "The inverse of `fftn`.");
  def_many(m, "rfftn", {rfftn, rfftn}, all,
           "`rfft` along the last of `axes`, `fft` along the rest.");
  def_many(m, "irfftn", {irfftn, irfftn}, all, "The inverse of `rfftn`.");
}

void bind_frequencies(nb::module_& m) {
  using Shift = array (*)(const array&, const std::vector<int>&, Where);
  const auto def_shift = [&m](const char* name, Shift op, const char* doc) {
    const auto function = [op](const array& a, const std::optional<Axes>& axes, Where s) {
      return op(a, axes_of(a, axes), s);
    };
    m.def(name, function, "a"_a, "axes"_a = nb::none(), stream_argument(), doc);
  };
  def_shift("fftshift", fft::fftshift,
            "Rolls frequency 0 to the middle of `axes`, or of all axes.");
  def_shift("ifftshift", fft::ifftshift, "The inverse of `fftshift`.");
  m.def("fftfreq", fft::fftfreq, "n"_a, "d"_a = 1.0, stream_argument(),
        "The frequency of each term of `fft`, for `n` samples that are `d` apart.");
  m.def("rfftfreq", fft::rfftfreq, "n"_a, "d"_a = 1.0, stream_argument(),
        "The frequency of each term of `rfft`, for `n` samples that are `d` apart.");
}

array stft(const array& x, int64_t n_fft, Size hop_length, Size win_length,
           const std::optional<array>& window, bool center, const std::string& pad_mode,
           const std::string& norm, std::optional<bool> onesided, Where s) {
  return fft::stft(x, n_fft, hop_length, win_length, window, center, pad_mode,
                   to_norm("stft", norm), onesided, s);
}

array istft(const array& spectra, Size n_fft, Size hop_length, Size win_length,
            const std::optional<array>& window, bool center, const std::string& norm,
            std::optional<bool> onesided, Size length, Where s) {
  return fft::istft(spectra, n_fft, hop_length, win_length, window, center, to_norm("istft", norm),
                    onesided, length, s);
}

void bind_short_time(nb::module_& m) {
  m.def("stft", stft, "x"_a, "n_fft"_a = 2048, "hop_length"_a = nb::none(),
        "win_length"_a = nb::none(), "window"_a = nb::none(), "center"_a = true,
        "pad_mode"_a = "reflect", "norm"_a = "backward", "onesided"_a = nb::none(),
        stream_argument(),
        "The spectra of overlapping frames of the last axis, as `(..., frequencies, frames)`.\n\n"
        "Frames have `n_fft` samples and start `hop_length` apart, by default `n_fft // 4`. Each\n"
        "is multiplied by `window`, or else by `win_length` ones, centred among zeros. With\n"
        "`center`, the signal is first padded by `n_fft // 2` at both ends, as `pad` does in\n"
        "`pad_mode`. `onesided` chooses `rfft` over `fft`, and is the default for real signals.");
  m.def("istft", istft, "stft_matrix"_a, "n_fft"_a = nb::none(), "hop_length"_a = nb::none(),
        "win_length"_a = nb::none(), "window"_a = nb::none(), "center"_a = true,
        "norm"_a = "backward", "onesided"_a = nb::none(), "length"_a = nb::none(),
        stream_argument(),
        "The real signal whose `stft`, with the same options, is nearest to `stft_matrix`.\n\n"
        "By default `onesided` is true, and then `n_fft` is even. The signal is cut or padded\n"
        "with zeros to `length`.");
}

}  // namespace

void bind_fft(nb::module_& m) {
  nb::module_ transforms = m.def_submodule("fft", "Discrete Fourier transforms of any length.");
  bind_transforms(transforms);
  bind_frequencies(transforms);
  bind_short_time(transforms);

  m.def("hadamard_transform", hadamard_transform, "a"_a, "scale"_a = nb::none(), stream_argument(),
        "Multiplies the last axis by a Hadamard matrix and by `scale`, by default `1 / sqrt(n)`.\n"
        "The axis's size `n` is a power of two, times 1, 12, 20 or 28.");
  const auto def_window = [&m](const char* name, array (*op)(int64_t, Where), const char* doc) {
    m.def(name, op, "M"_a, nb::kw_only(), stream_argument(), doc);
  };
  def_window("bartlett", bartlett, "A triangle of `M` points, with 0 at both ends.");
  def_window("blackman", blackman,
             "`0.42 - 0.5 cos t + 0.08 cos 2t` at `M` points from 0 to 2 pi.");
  def_window("hamming", hamming, "`0.54 - 0.46 cos t` at `M` points from 0 to 2 pi.");
  def_window("hanning", hanning, "`0.5 - 0.5 cos t` at `M` points from 0 to 2 pi.");
}

}  // namespace wootz::python
