#pragma once

#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "wootz/device.h"
#include "wootz/dtype.h"
#include "wootz/small_vector.h"

namespace wootz {

using Shape = SmallVector<int64_t, 4>;
/// Distances between neighbours along each axis, in elements. They may be zero or negative.
using Strides = SmallVector<int64_t, 4>;

inline constexpr int kMaxDimensions = 64;

/// "(3,4)".
std::string to_string(const Shape& shape);

struct Node;

/// The last argument of an op: where it runs.
using Where = const StreamOrDevice&;

/// An immutable n-dimensional value that is computed when it is needed. Copies are cheap and
/// share the value; any thread may use one.
class array {
 public:
  /// A scalar. As in MLX, a double gives float32 unless the dtype is named.
  template <Element T>
  explicit array(T value, Dtype dtype = std::is_same_v<T, double> ? float32 : dtype_of<T>())
      : array(from_host(&value, dtype_of<T>(), {}, dtype)) {}

  template <Element T>
  array(std::initializer_list<T> values,
        Dtype dtype = std::is_same_v<T, double> ? float32 : dtype_of<T>())
      : array(values, {static_cast<int64_t>(values.size())}, dtype) {}

  template <Element T>
  array(std::initializer_list<T> values, const Shape& shape,
        Dtype dtype = std::is_same_v<T, double> ? float32 : dtype_of<T>())
      : array(from_host(values.begin(), dtype_of<T>(), checked(shape, values.size()), dtype)) {}

  /// Copies as many elements as `shape` holds, in row-major order.
  template <std::input_iterator It, Element T = std::iter_value_t<It>>
  array(It values, const Shape& shape, Dtype dtype = dtype_of<T>())
      : array(from_iterator<T>(values, shape, dtype)) {}

  /// Copies row-major host elements of `source_dtype`, converting them to `dtype`.
  static array from_host(const void* values, Dtype source_dtype, const Shape& shape, Dtype dtype);

  array(const array& other) noexcept;
  array(array&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  array& operator=(array other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~array() {
    if (node_ != nullptr) release();
  }

  Dtype dtype() const;
  const Shape& shape() const;
  /// The extent of one axis; a negative axis counts from the end.
  int64_t shape(int axis) const;
  int ndim() const { return static_cast<int>(shape().size()); }
  int64_t size() const;
  size_t itemsize() const { return size_of(dtype()); }
  size_t nbytes() const { return size() * itemsize(); }

  void eval() const;

  /// Evaluates an array of one element and converts it to T.
  template <Element T>
  T item() const {
    T value;
    read_item(&value, dtype_of<T>());
    return value;
  }

  /// Evaluates the array and returns its elements on the host, in row-major order. T must be the
  /// array's own type. The pointer is valid while the array lives.
  template <Element T>
  const T* data() const {
    return static_cast<const T*>(host_data(dtype_of<T>()));
  }
  /// `data` without the static type.
  const void* host_data(Dtype expected) const;

  /// The graph node, for the library's own use. The constructor adopts one reference.
  explicit array(Node* node) noexcept : node_(node) {}
  Node* node() const { return node_; }

 private:
  static const Shape& checked(const Shape& shape, size_t count);
  static size_t count(const Shape& shape);

  template <class T, class It>
  static array from_iterator(It values, const Shape& shape, Dtype dtype) {
    if constexpr (std::contiguous_iterator<It>) {
      return from_host(std::to_address(values), dtype_of<T>(), shape, dtype);
    } else {
      const size_t size = count(shape);
      const auto copy = std::make_unique<T[]>(size);
      std::copy_n(values, size, copy.get());
      return from_host(copy.get(), dtype_of<T>(), shape, dtype);
    }
  }

  void read_item(void* value, Dtype dtype) const;
  void release() noexcept;

  Node* node_;
};

/// Prints as MLX does, `array([1, 2], dtype=int32)`, and abbreviates long axes.
std::ostream& operator<<(std::ostream& out, const array& a);
std::ostream& operator<<(std::ostream& out, Dtype dtype);
std::ostream& operator<<(std::ostream& out, Device device);
std::ostream& operator<<(std::ostream& out, const Stream& stream);

}  // namespace wootz
