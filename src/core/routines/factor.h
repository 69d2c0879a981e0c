#pragma once

#include <array>
#include <cstdint>

namespace wootz {

/// Factors each matrix of a dense input [..., m, n] of float32, float64 or complex64. With
/// k = min(m, n), the comments give one matrix's results, in the input's dtype unless they say
/// otherwise. The output holds each result as a row-major batch, `offsets` bytes from its start.
///
/// A singular matrix is an error for the inverses and solves, an indefinite one for `cholesky`, and
/// one that is not finite for `svd`, `eigh` and `eig`. Elsewhere NaN propagates.
struct Factor {
  enum class Kind : uint8_t {
    cholesky,            ///< [n, n], with zeros in the other triangle.
    lu,                  ///< [m, n]; uint32 swaps [k]; uint32 [m], where each row ends up.
    determinant,         ///< [].
    log_determinant,     ///< The sign []; the real logarithm [].
    inverse,             ///< [n, n].
    triangular_inverse,  ///< [n, n], with zeros in the other triangle.
    solve,               ///< [n, r], for a second dense input [..., n, r] of the same batch.
    triangular_solve,    ///< The same.
    qr,                  ///< [m, k]; [k, n].
    svd,                 ///< Real [k]; [m, m] and [n, n], or if thin [m, k] and [k, n].
    eigh,                ///< Real [n]; [n, n].
    eig,                 ///< complex64 [n]; complex64 [n, n].
    cross,  ///< No factor: the cross products of two real inputs of one shape [..., 3].
  };
  /// What `svd`, `eigh` and `eig` give after the values. Thin vectors serve `pinv`, and need not be
  /// orthonormal where their singular values are mere rounding errors.
  enum class Vectors : uint8_t { none, thin, full };

  Kind kind;
  bool upper = false;  ///< Which triangle to read, for the kinds that read only one.
  Vectors vectors = Vectors::none;
  std::array<int64_t, 3> offsets = {};
};

}  // namespace wootz
