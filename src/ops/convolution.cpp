#include "wootz/convolution.h"

#include <array>
#include <span>

#include "core/routines/convolution.h"
#include "ops/arguments.h"
#include "wootz/products.h"

namespace wootz {
namespace {

using Integers = std::span<const int>;

std::array<int, 1> listed(int value) { return {value}; }
std::array<int, 2> listed(const std::pair<int, int>& pair) { return {pair.first, pair.second}; }
std::array<int, 3> listed(const std::tuple<int, int, int>& triple) {
  return {std::get<0>(triple), std::get<1>(triple), std::get<2>(triple)};
}

// Checks one call's arguments as it gathers them.
class Call {
 public:
  /// `rank` is the number of spatial axes, or 0 for any.
  Call(const char* op, const array& input, const array& weight, int rank, int groups, bool flip)
      : op_(op), input_(input), weight_(weight), rank_(input.ndim() - 2) {
    if (!is_inexact(input.dtype())) {
      fail(op, "The input is {}, but must be floating or complex.", to_string(input.dtype()));
    }
    if (rank == 0 ? rank_ < 1 || rank_ > 3 : rank_ != rank) {
      fail(op, "The input has shape {}, but must have {} axes between its batch and its channels.",
           to_string(input.shape()), rank == 0 ? "1 to 3" : std::to_string(rank));
    }
    if (weight.ndim() != input.ndim()) {
      fail(op, "The input {} and the weight {} must have the same number of axes.",
           to_string(input.shape()), to_string(weight.shape()));
    }
    if (groups < 1 || weight.shape().front() % groups != 0) {
      fail(op, "groups is {}, but must be positive and divide the {} output channels.", groups,
           weight.shape().front());
    }
    const int64_t channels = input.shape().back();
    if (channels % groups != 0 || channels / groups != weight.shape().back()) {
      fail(op, "The input {} has {} channels, but the weight {} takes {} in each of {} groups.",
           to_string(input.shape()), channels, to_string(weight.shape()), weight.shape().back(),
           groups);
    }
    work_.groups = groups;
    work_.flip = flip;
    shape_.push_back(input.shape().front());
  }

  int rank() const { return rank_; }

  /// An argument's value for the next spatial axis.
  int64_t value(const char* name, Integers values, int fallback = 0) const {
    if (values.size() > 1 && std::ssize(values) != rank_) {
      fail(op_, "{} has {} values, but the input has {} spatial axes.", name, values.size(), rank_);
    }
    return values.empty() ? fallback : values[values.size() == 1 ? 0 : work_.axes.size()];
  }

  int64_t positive(const char* name, Integers values) const {
    const int64_t found = value(name, values, 1);
    if (found < 1) fail(op_, "{} is {}, but must be positive.", name, found);
    return found;
  }

  /// The length of the next spatial axis of `a`, from its first element to its last.
  int64_t dilated(const array& a, int64_t dilation) const {
    const int64_t gaps = a.shape()[shape_.size()] - 1;
    if (gaps > (INT64_MAX / 4) / dilation) {
      fail(op_, "Shape {} is too large for a dilation of {}.", to_string(a.shape()), dilation);
    }
    return std::max<int64_t>(0, gaps * dilation + 1);
  }

  void add_axis(const Convolution::Axis& axis, int64_t far_padding) {
    const int64_t length = axis.padding + dilated(input_, axis.input_dilation) + far_padding;
    const int64_t reach = dilated(weight_, axis.kernel_dilation);
    if (length < reach) {
      fail(op_, "Along axis {} the weight {} spans {}, but the input {} spans {} when padded.",
           shape_.size(), to_string(weight_.shape()), reach, to_string(input_.shape()), length);
    }
    shape_.push_back((length - reach) / axis.stride + 1);
    work_.axes.push_back(axis);
  }

  array finish(Where s) const {
    const Stream stream = to_stream(s);
    const Dtype dtype = promote_types(input_.dtype(), weight_.dtype());
    if (input_.size() == 0 || weight_.size() == 0) return zeros(shape_for(weight_), dtype, stream);
    const array x = astype(input_, dtype, stream);
    const array w = astype(weight_, dtype, stream);
    return dtype == complex64 ? of_complex(x, w, stream) : of_real(x, w, stream);
  }

 private:
  Shape shape_for(const array& weight) const {
    Shape shape = shape_;
    shape.push_back(weight.shape().front());
    return shape;
  }

  bool is_pointwise() const {
    for (int i = 0; i < rank_; ++i) {
      const Convolution::Axis& axis = work_.axes[i];
      if (weight_.shape()[i + 1] != 1 || shape_[i + 1] != input_.shape()[i + 1] ||
          axis.stride != 1 || axis.padding != 0 || axis.input_dilation != 1) {
        return false;
      }
    }
    return work_.groups == 1;
  }

  array of_real(const array& x, const array& w, Stream s) const {
    if (is_pointwise()) return matmul(x, transpose(flatten(w, 1, -1, s), s), s);
    return make_array(op_, routine(op_, work_, 0b11), shape_for(w), x.dtype(), s, x, w);
  }

  // The parts of each number are two real channels, and each weight is a 2 by 2 matrix.
  array of_complex(const array& x, const array& w, Stream s) const {
    const array re = real(w, s);
    const array im = imag(w, s);
    const array parts = stack({stack({re, negative(im, s)}, -1, s), stack({im, re}, -1, s)}, 1, s);
    const array sums = of_real(view(x, float32, s), flatten(flatten(parts, -2, -1, s), 0, 1, s), s);
    return view(sums, complex64, s);
  }

  const char* op_;
  const array& input_;
  const array& weight_;
  int rank_;
  Convolution work_;
  Shape shape_;  ///< The batch, and the spatial axes so far.
};

array general(Call call, Integers stride, Integers low, Integers high, Integers kernel_dilation,
              Integers input_dilation, Where s) {
  for (int axis = 0; axis < call.rank(); ++axis) {
    const int64_t spread = call.positive("input_dilation", input_dilation);
    // A negative padding counts elements of the input as it was given.
    const auto padding = [&](Integers values) {
      const int64_t value = call.value("padding", values);
      return value < 0 ? value * spread : value;
    };
    call.add_axis({call.positive("stride", stride), padding(low),
                   call.positive("dilation", kernel_dilation), spread},
                  padding(high));
  }
  return call.finish(s);
}

template <class Option>
array forward(const char* op, const array& input, const array& weight, const Option& stride,
              const Option& padding, const Option& dilation, int groups, Where s) {
  const auto both = listed(padding);
  return general(Call(op, input, weight, both.size(), groups, false), listed(stride), both, both,
                 listed(dilation), {}, s);
}

array transposed(const char* op, const array& input, const array& weight, Integers stride,
                 Integers padding, Integers dilation, Integers output_padding, int groups,
                 Where s) {
  Call call(op, input, weight, stride.size(), groups, true);
  for (int axis = 0; axis < call.rank(); ++axis) {
    const int64_t spread = call.positive("dilation", dilation);
    const int64_t low = call.dilated(weight, spread) - 1 - padding[axis];
    call.add_axis({1, low, spread, call.positive("stride", stride)}, low + output_padding[axis]);
  }
  return call.finish(s);
}

}  // namespace

array conv_general(const array& input, const array& weight, const std::vector<int>& stride,
                   const std::vector<int>& padding_lo, const std::vector<int>& padding_hi,
                   const std::vector<int>& kernel_dilation, const std::vector<int>& input_dilation,
                   int groups, bool flip, Where s) {
  return general(Call("conv_general", input, weight, 0, groups, flip), stride, padding_lo,
                 padding_hi, kernel_dilation, input_dilation, s);
}

array conv_general(const array& input, const array& weight, const std::vector<int>& stride,
                   const std::vector<int>& padding, const std::vector<int>& kernel_dilation,
                   const std::vector<int>& input_dilation, int groups, bool flip, Where s) {
  return conv_general(input, weight, stride, padding, padding, kernel_dilation, input_dilation,
                      groups, flip, s);
}

array conv1d(const array& input, const array& weight, int stride, int padding, int dilation,
             int groups, Where s) {
  return forward("conv1d", input, weight, stride, padding, dilation, groups, s);
}

array conv2d(const array& input, const array& weight, const std::pair<int, int>& stride,
             const std::pair<int, int>& padding, const std::pair<int, int>& dilation, int groups,
             Where s) {
  return forward("conv2d", input, weight, stride, padding, dilation, groups, s);
}

array conv3d(const array& input, const array& weight, const std::tuple<int, int, int>& stride,
             const std::tuple<int, int, int>& padding, const std::tuple<int, int, int>& dilation,
             int groups, Where s) {
  return forward("conv3d", input, weight, stride, padding, dilation, groups, s);
}

array conv_transpose1d(const array& input, const array& weight, int stride, int padding,
                       int dilation, int output_padding, int groups, Where s) {
  const char* op = "conv_transpose1d";
  array result = transposed(op, input, weight, listed(stride), listed(padding), listed(dilation),
                            listed(output_padding), groups, s);
  const int64_t taps = weight.shape()[1];
  if (stride < 4 || taps % stride != 0 || dilation != 1 || groups != 1 ||
      padding < std::max(0, output_padding) || input.size() == 0 || weight.size() == 0) {
    return result;
  }
  // Upsampling, as in a vocoder. The `stride` outputs between two inputs read the same window, so
  // they can be further filters of one product, in place of a narrow product each.
  const Shape& shape = result.shape();
  const array phases = transpose(unflatten(weight, 1, {taps / stride, stride}, s), {2, 0, 1, 3}, s);
  const array wide = transposed(op, input, flatten(phases, 0, 1, s), listed(1), listed(0),
                                listed(1), listed(0), 1, s);
  return slice(reshape(wide, {shape[0], -1, shape[2]}, s), {0, padding, 0},
               {shape[0], padding + shape[1], shape[2]}, s);
}

array conv_transpose2d(const array& input, const array& weight, const std::pair<int, int>& stride,
                       const std::pair<int, int>& padding, const std::pair<int, int>& dilation,
                       const std::pair<int, int>& output_padding, int groups, Where s) {
  return transposed("conv_transpose2d", input, weight, listed(stride), listed(padding),
                    listed(dilation), listed(output_padding), groups, s);
}

array conv_transpose3d(const array& input, const array& weight,
                       const std::tuple<int, int, int>& stride,
                       const std::tuple<int, int, int>& padding,
                       const std::tuple<int, int, int>& dilation,
                       const std::tuple<int, int, int>& output_padding, int groups, Where s) {
  return transposed("conv_transpose3d", input, weight, listed(stride), listed(padding),
                    listed(dilation), listed(output_padding), groups, s);
}

array convolve(const array& a, const array& v, std::string_view mode, Where s) {
  if (a.ndim() != 1 || v.ndim() != 1 || a.size() == 0 || v.size() == 0) {
    fail("convolve", "The inputs have shapes {} and {}, but must be 1-d and not empty.",
         to_string(a.shape()), to_string(v.shape()));
  }
  if (mode != "full" && mode != "same" && mode != "valid") {
    fail("convolve", "The mode is '{}', not 'full', 'same' or 'valid'.", mode);
  }
  const bool swap = v.size() > a.size();
  const Dtype dtype = promote_types(a.dtype(), v.dtype());
  const array signal = reshape(astype(swap ? v : a, dtype, s), {1, -1, 1}, s);
  const array filter = reshape(swap ? a : v, {1, -1, 1}, s);
  const int64_t overlap = mode == "valid" ? 0 : filter.size() - 1;
  const bool same = mode == "same";
  Call call("convolve", signal, filter, 1, 1, true);
  call.add_axis({.padding = same ? overlap - overlap / 2 : overlap}, same ? overlap / 2 : overlap);
  return reshape(call.finish(s), {-1}, s);
}

}  // namespace wootz
