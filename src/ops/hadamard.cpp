#include "core/routines/hadamard.h"

#include <array>
#include <bit>
#include <cmath>

#include "ops/arguments.h"
#include "wootz/fft.h"

namespace wootz {
namespace {

// Paley's second construction, over the integers modulo 5: each entry of the conference matrix
// becomes a block of order 2.
bool paley_is_positive(int row, int column) {
  const int i = row / 2;
  const int j = column / 2;
  if (i == j) return row % 2 == 0 && column % 2 == 0;
  const int difference = (i - j + 5) % 5;
  const bool residue = i == 0 || j == 0 || difference == 1 || difference == 4;
  return residue != (row % 2 == 1 && column % 2 == 1);
}

// Williamson's construction, from the first rows of four symmetric circulant matrices.
using Circulants = std::array<std::string_view, 4>;
constexpr Circulants kOrder20 = {"+----", "+----", "++--+", "+-++-"};
constexpr Circulants kOrder28 = {"+------", "++----+", "+-+--+-", "+--++--"};

bool williamson_is_positive(const Circulants& blocks, int row, int column) {
  constexpr std::string_view kBlockSigns[] = {"++++", "-+-+", "-++-", "--++"};
  const auto side = static_cast<int>(blocks[0].size());
  const int i = row / side;
  const int j = column / side;
  return kBlockSigns[i][j] == blocks[i ^ j][(column % side - row % side + side) % side];
}

std::vector<int8_t> signs(int order) {
  if (order == 1) return {1};
  std::vector<int8_t> matrix;
  for (int row = 0; row < order; ++row) {
    for (int column = 0; column < order; ++column) {
      const bool positive =
          order == 12 ? paley_is_positive(row, column)
                      : williamson_is_positive(order == 20 ? kOrder20 : kOrder28, row, column);
      matrix.push_back(positive ? 1 : -1);
    }
  }
  return matrix;
}

int small_order(int64_t length) {
  for (const int order : {1, 12, 20, 28}) {
    if (length % order == 0 && std::has_single_bit(static_cast<uint64_t>(length / order))) {
      return order;
    }
  }
  fail("hadamard_transform",
       "The last axis has size {}, which is not a power of two times 1, 12, 20 or 28.", length);
}

}  // namespace

array hadamard_transform(const array& a, std::optional<double> scale, Where s) {
  const Stream stream = to_stream(s);
  if (a.ndim() == 0) {
    return reshape(hadamard_transform(reshape(a, {1}, stream), scale, stream), {}, stream);
  }
  if (a.dtype() == complex64) {
    const array parts = stack({hadamard_transform(real(a, stream), scale, stream),
                               hadamard_transform(imag(a, stream), scale, stream)},
                              -1, stream);
    return squeeze(view(parts, complex64, stream), -1, stream);
  }
  const int64_t length = a.shape().back();
  const int order = small_order(length);
  const Dtype dtype = is_floating(a.dtype()) ? a.dtype() : float32;
  Hadamard work{order, signs(order), scale.value_or(1 / std::sqrt(length))};
  return make_array("hadamard_transform", routine("hadamard_transform", std::move(work), 1),
                    a.shape(), dtype, stream, astype(a, dtype, stream));
}

}  // namespace wootz
