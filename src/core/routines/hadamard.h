#pragma once

#include <cstdint>
#include <vector>

namespace wootz {

/// Multiplies each row of a row-major, floating-point input by `scale` and by the Kronecker product
/// of a small matrix with Sylvester's matrix. A row's length is `order` times a power of two.
/// 16-bit floats are computed in float32 and rounded once.
struct Hadamard {
  static constexpr int kMaxOrder = 28;

  int order;                  ///< 1, or a multiple of 4.
  std::vector<int8_t> signs;  ///< The small matrix, of `order` rows.
  double scale;
};

}  // namespace wootz
