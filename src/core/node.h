#pragma once

#include <atomic>
#include <variant>

#include "core/buffer.h"
#include "core/primitives.h"
#include "core/shape.h"

namespace wootz {

using Primitive = std::variant<Leaf, Constant, Map, Restride, Reshape, Reinterpret, Copy, Reduce,
                               Scan, Gather, Scatter, Sort, Concatenate, SliceUpdate, Routine>;
using Inputs = SmallVector<array, 3>;

/// One array of the graph. It is pending until the planner gives it a buffer and drops its inputs,
/// which happens once, under the runtime's graph lock. The const members need no lock.
struct Node {
  template <class P>
  Node(std::string_view op, P&& primitive, const Shape& shape, Dtype dtype, Stream stream)
      : dtype(dtype),
        stream(stream),
        size(checked_size(op, shape, dtype)),
        shape(shape),
        primitive(std::forward<P>(primitive)) {}

  /// Nodes are recycled through a short list for each thread, which is faster than malloc.
  static void* operator new(size_t bytes);
  static void operator delete(void* node);

  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }

  std::atomic<int> refs = 1;
  int slot = -1;  ///< Its entry in the plan that is being made.
  const Dtype dtype;
  const Stream stream;
  const int64_t size;
  const Shape shape;

  Inputs inputs;
  Ref<Buffer> buffer;
  int64_t offset = 0;
  Strides strides;
  Ref<Buffer> row_major;  ///< The copy that `array::data` points into, if the strides need one.

  const Primitive primitive;
};

/// A pending array. `op` is the name to use in an error.
template <class P, class... Arrays>
array make_array(std::string_view op, P&& primitive, const Shape& shape, Dtype dtype, Stream stream,
                 Arrays&&... inputs) {
  array result(new Node(op, std::forward<P>(primitive), shape, dtype, stream));
  (result.node()->inputs.emplace_back(std::forward<Arrays>(inputs)), ...);
  return result;
}

/// An array over a buffer that holds its value already.
array make_leaf(const Shape& shape, Dtype dtype, Ref<Buffer> buffer, int64_t offset,
                Strides strides);

/// A buffer with a valid, uninitialised host copy.
Ref<Buffer> make_host_buffer(size_t bytes);

}  // namespace wootz
