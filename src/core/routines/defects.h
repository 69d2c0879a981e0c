#pragma once

#include "core/error.h"

// What a Factor routine may find wrong with a matrix, on either device.
namespace wootz {

inline constexpr std::string_view kSingular = "is singular";
inline constexpr std::string_view kIndefinite = "is not positive definite";
inline constexpr std::string_view kNotFinite = "holds a NaN or an infinity";
inline constexpr std::string_view kDiverges = "did not converge";

/// Throws the error of the matrix at `index` of a batch, or of the only one.
[[noreturn]] inline void fail_matrix(std::string_view op, bool alone, int64_t index,
                                     std::string_view defect) {
  if (alone) fail<std::runtime_error>(op, "The matrix {}.", defect);
  fail<std::runtime_error>(op, "Matrix {} of the batch {}.", index, defect);
}

}  // namespace wootz
