#include <numbers>

#include "ops/arguments.h"
#include "wootz/fft.h"

// The usual sums of cosines are written in the square of a sine, so that nothing cancels near the
// ends.
namespace wootz {
namespace {

// Rises from 0 to `peak` in the middle, and falls again.
array triangle(int64_t size, double peak, Where s) {
  if (size <= 1) return full({std::max<int64_t>(size, 0)}, peak, float32, s);
  const array index = positions(size, to_stream(s));
  const array steps = minimum(index, subtract(array(size - 1, index.dtype()), index, s), s);
  const array middle(static_cast<double>(size - 1) / 2 / peak, float32);
  return divide(astype(steps, float32, s), middle, s);
}

array linear(float constant, float slope, const array& x, Where s) {
  return add(array(constant), multiply(array(slope), x, s), s);
}

}  // namespace

array bartlett(int64_t size, Where s) { return triangle(size, 1, s); }

array hanning(int64_t size, Where s) {
  return square(sin(triangle(size, std::numbers::pi / 2, s), s), s);
}

array hamming(int64_t size, Where s) { return linear(0.08F, 0.92F, hanning(size, s), s); }

array blackman(int64_t size, Where s) {
  const array h = hanning(size, s);
  return multiply(h, linear(0.36F, 0.64F, h, s), s);
}

}  // namespace wootz
