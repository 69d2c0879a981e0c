#include "wootz/printing.h"

#include <fmt/format.h>

#include <atomic>
#include <cmath>
#include <ostream>

#include "core/node.h"
#include "runtime/host.h"

namespace wootz {
namespace {

constexpr int64_t kEdgeItems = 3;

// Every digit of a float64 is within this many places of the point.
constexpr int kMaxPrecision = 1074;

std::atomic<PrintOptions> print_options;

std::string format_real(double x) {
  if (std::isnan(x)) return "nan";
  const int precision = std::min(get_printoptions().precision, kMaxPrecision);
  return precision < 0 ? fmt::format("{:g}", x) : fmt::format("{:.{}f}", x, precision);
}

template <class T>
std::string format_element(T x) {
  if constexpr (std::is_same_v<T, bool>) {
    return x ? "True" : "False";
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::to_string(+x);
  } else if constexpr (std::is_same_v<T, complex64_t>) {
    const std::string imaginary = format_real(x.imag());
    return format_real(x.real()) + (imaginary[0] == '-' ? "" : "+") + imaginary + "j";
  } else {
    return format_real(x);
  }
}

template <class T>
void print_axis(std::ostream& out, const Shape& shape, const Strides& strides, const T* data,
                size_t axis) {
  if (axis == shape.size()) {
    out << format_element(*data);
    return;
  }
  const int64_t extent = shape[axis];
  const std::string separator =
      axis + 1 == shape.size() ? ", " : ",\n" + std::string(axis + sizeof "array(", ' ');
  out << '[';
  for (int64_t i = 0; i < extent; ++i) {
    if (i > 0) out << separator;
    if (i == kEdgeItems && extent > 2 * kEdgeItems) {
      out << "..." << separator;
      i = extent - kEdgeItems;
    }
    print_axis(out, shape, strides, data + i * strides[axis], axis + 1);
  }
  out << ']';
}

}  // namespace

PrintOptions get_printoptions() { return print_options; }
void set_printoptions(PrintOptions options) { print_options = options; }

std::ostream& operator<<(std::ostream& out, const array& a) {
  // Evaluating a constant would fill its whole shape, so one element stands for all.
  const auto* constant = a.node()->as<Constant>();
  const array source =
      constant != nullptr ? array::from_host(&constant->bits, a.dtype(), {}, a.dtype()) : a;
  const std::byte* data = host_origin(source);
  const Strides strides = constant != nullptr ? Strides(a.ndim(), 0) : a.node()->strides;
  out << "array(";
  visit_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    print_axis(out, a.shape(), strides, reinterpret_cast<const T*>(data), 0);
  });
  return out << ", dtype=" << a.dtype() << ')';
}

std::ostream& operator<<(std::ostream& out, Dtype dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

std::ostream& operator<<(std::ostream& out, const Stream& stream) {
  return out << "Stream(" << stream.device << ", " << stream.index << ')';
}

}  // namespace wootz
