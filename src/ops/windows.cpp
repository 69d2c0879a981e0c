#include <numbers>

#include "ops/arguments.h"
#include "wootz/fft.h"

namespace wootz {
namespace {

array number(double value) { return array(value, float64); }

// `shape` maps the distance from the middle, from 0 to 1, to the window's value. Float64 keeps the
// small values near the ends accurate.
template <class Shaper>
array window(int64_t size, Where s, const Shaper& shape) {
  if (size <= 1) return ones({std::max<int64_t>(size, 0)}, float32, s);
  const auto last = static_cast<double>(size - 1);
  const array distance = divide(abs(arange(-last, last + 1, 2, float64, s), s), number(last), s);
  return astype(shape(distance), float32, s);
}

array cosine(const array& distance, Where s) {
  return cos(multiply(distance, number(std::numbers::pi), s), s);
}

array linear(double constant, double slope, const array& x, Where s) {
  return add(number(constant), multiply(number(slope), x, s), s);
}

}  // namespace

array bartlett(int64_t size, Where s) {
  return window(size, s, [&](const array& x) { return subtract(number(1), x, s); });
}

// The usual 0.42 + 0.5 cos t + 0.08 cos 2t, factored so that the ends are exactly 0.
array blackman(int64_t size, Where s) {
  return window(size, s, [&](const array& x) {
    const array c = cosine(x, s);
    return multiply(add(number(1), c, s), linear(0.34, 0.16, c, s), s);
  });
}

array hamming(int64_t size, Where s) {
  return window(size, s, [&](const array& x) { return linear(0.54, 0.46, cosine(x, s), s); });
}

array hanning(int64_t size, Where s) {
  return window(size, s, [&](const array& x) { return linear(0.5, 0.5, cosine(x, s), s); });
}

}  // namespace wootz
