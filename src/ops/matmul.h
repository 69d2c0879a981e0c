#pragma once

#include "ops/arguments.h"

namespace wootz {

/// The dtype of a matrix product of these two. Throws unless it is inexact.
Dtype product_dtype(std::string_view op, Dtype a, Dtype b);

/// `matmul`, under another op's name.
array multiply_matrices(const char* op, const array& a, const array& b, Stream stream);

}  // namespace wootz
