#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

// The vector loops of the Fourier transform. Most work on a bundle: as many lines as a vector has
// lanes, one to a lane. A point of a bundle is a vector of real parts and then one of imaginary
// parts, so a butterfly needs no shuffle, and its twiddle factors are scalars.
namespace wootz::cpu::fourier {

using Complex = std::complex<float>;

/// For each float of a line, the offset of its vector in a bundle.
using Slots = std::span<const int32_t>;

/// The greatest prime that a butterfly takes. Its cost for each point grows with the prime.
inline constexpr int64_t kMaxRadix = 127;

/// Joins each `radix` adjacent transforms of `span` points into one, in place.
struct Pass {
  int64_t radix;  ///< 2, 4, 8 or odd.
  int64_t span;
  std::vector<Complex> twiddles;  ///< [span, radix - 1]
  std::vector<Complex> roots;  ///< For an odd radix, its matrix's rows and columns 1 to radix / 2.
};

enum class Layout : uint8_t { rows, real_columns, complex_columns };

/// Where the lines of one bundle lie in a matrix.
struct Lines {
  Layout layout;
  int64_t pitch;  ///< The floats from one row of the matrix to the next.
  int64_t count;  ///< At most the number of lanes.
};

/// What takes a bundle of transformed columns into the bundles of rows that follow it.
struct Turn {
  int64_t points;           ///< Of a column.
  const float* by_lane;     ///< A bundle of twiddle factors,
  const Complex* by_point;  ///< and one more for each point.
  Slots slots;              ///< Those of these columns in a bundle of rows.
  int64_t pitch;            ///< The floats from one bundle of rows to the next.
};

struct Transfers {
  int64_t lanes;
  void (*load)(float* bundle, Slots slots, const float* from, const Lines& lines);
  void (*store)(const float* bundle, Slots slots, float* to, const Lines& lines, float scale);
  /// `bundle` is overwritten, and has room for a multiple of `lanes` points.
  void (*turn)(float* bundle, float* rows, const Turn& turn);
};

struct Arithmetic {
  void (*pass)(float* bundle, int64_t points, const Pass& pass);

  /// Converts, in either direction, between the spectrum of a real line and that of its pairs read
  /// as complex numbers. Each term k up to the middle is combined with the k-th from the end.
  /// `scale` is applied first, so that no sum overflows where the result does not.
  void (*untangle)(float* bundle, Slots slots, const Complex* twiddles, float scale);
  /// The same along one row, unscaled, for k in [begin, end) and `last - k`. It may work in place.
  void (*untangle_row)(Complex* to, const Complex* from, const Complex* twiddles, int64_t last,
                       int64_t begin, int64_t end);

  /// Multiplies each point of a bundle by a factor, into `slots`. It may work in place.
  void (*weigh)(float* to, Slots slots, const float* from, std::span<const Complex> factors);
  void (*multiply)(Complex* to, const Complex* a, const Complex* b, int64_t count);
};

const Transfers& transfers();
const Arithmetic& arithmetic();

}  // namespace wootz::cpu::fourier
