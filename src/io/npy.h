#pragma once

#include <absl/functional/function_ref.h>

#include "wootz/array.h"

// The header of NumPy's format, for a file or for a member of an archive.
namespace wootz::io {

struct NpyHeader {
  /// The array, given its elements in `shape`.
  array oriented(const array& stored, Stream stream) const;

  Shape shape;  ///< As the elements lie, so it is reversed for Fortran order.
  Dtype dtype = float32;
  bool big_endian = false;
  bool fortran_order = false;
  uint64_t data_offset = 0;
  uint64_t data_bytes = 0;
};

/// Takes the header from `next`, which gives consecutive bytes of a file of `size`, and checks that
/// the elements fit in that file.
NpyHeader read_npy_header(std::string_view label, uint64_t size,
                          absl::FunctionRef<void(void* data, size_t bytes)> next);

/// A file's header, and the array whose row-major bytes follow it. It evaluates `a`.
std::pair<std::string, array> npy_parts(const array& a);

}  // namespace wootz::io
