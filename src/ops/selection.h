#pragma once

#include "ops/views.h"

namespace wootz {

/// Elements of an array, named by index arrays and ranges. It is the common form of `take`,
/// `gather`, NumPy's indexing and their inverses: reading one is a gather, writing one a scatter.
struct Selection {
  /// An axis of the array is looked up by `index`, which has the selection's rank and broadcasts to
  /// its shape; or it is walked through `range` by the selection's axis `walker`.
  struct Axis {
    std::optional<array> index;
    Range range = {};
    int walker = -1;
  };

  const char* op;
  Shape shape;
  std::vector<Axis> axes;
};

/// `index` as int32, uint32 or int64, with `before` and `after` extra axes of extent 1.
array placed_index(std::string_view op, const array& index, size_t before, size_t after,
                   Stream stream);

/// At least one axis is looked up.
array read(const array& a, const Selection& selection, Stream stream);

/// `values` broadcast to the selection's shape.
array write(const array& a, const Selection& selection, const array& values, Combine combine,
            Stream stream);

/// `write` where `indices`, of int32, uint32 or int64, name elements of the flat array, and
/// `values` is one value or as many.
array write_flat(const char* op, const array& a, const array& indices, const array& values,
                 Combine combine, Stream stream);

}  // namespace wootz
