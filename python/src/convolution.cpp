#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <wootz/convolution.h>

#include "bindings.h"

namespace wootz::python {
namespace {

// One value for all spatial axes, or a tuple with one for each.
template <class Tuple>
using Option = std::conditional_t<std::is_same_v<Tuple, int>, int, std::variant<int, Tuple>>;

int spread(int value) { return value; }

template <class Tuple>
Tuple spread(const std::variant<int, Tuple>& option) {
  if (const Tuple* each = std::get_if<Tuple>(&option)) return *each;
  Tuple all;
  std::apply([&](auto&... items) { ((items = std::get<int>(option)), ...); }, all);
  return all;
}

template <class Tuple, auto kForward, auto kTransposed>
void bind_rank(nb::module_& m, const char* name, const char* doc, const char* transposed_name,
               const char* transposed_doc) {
  using O = Option<Tuple>;
  const auto forward = [](const array& input, const array& weight, O stride, O padding, O dilation,
                          int groups, Where s) {
    return kForward(input, weight, spread(stride), spread(padding), spread(dilation), groups, s);
  };
  m.def(name, forward, "input"_a, "weight"_a, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
        "groups"_a = 1, nb::kw_only(), stream_argument(), doc);
  const auto transposed = [](const array& input, const array& weight, O stride, O padding,
                             O dilation, O output_padding, int groups, Where s) {
    return kTransposed(input, weight, spread(stride), spread(padding), spread(dilation),
                       spread(output_padding), groups, s);
  };
  m.def(transposed_name, transposed, "input"_a, "weight"_a, "stride"_a = 1, "padding"_a = 0,
        "dilation"_a = 1, "output_padding"_a = 0, "groups"_a = 1, nb::kw_only(), stream_argument(),
        transposed_doc);
}

using Sides = std::pair<std::vector<int>, std::vector<int>>;

array general(const array& input, const array& weight, const Axes& stride,
              const std::variant<Axes, Sides>& padding, const Axes& kernel_dilation,
              const Axes& input_dilation, int groups, bool flip, Where s) {
  const Sides* sides = std::get_if<Sides>(&padding);
  const Axes* both = std::get_if<Axes>(&padding);
  return conv_general(input, weight, stride, both != nullptr ? *both : sides->first,
                      both != nullptr ? *both : sides->second, kernel_dilation, input_dilation,
                      groups, flip, s);
}

}  // namespace

void bind_convolution(nb::module_& m) {
  bind_rank<int, conv1d, conv_transpose1d>(
      m, "conv1d", "Correlates `(N, L, C)` with filters `(O, K, C / groups)`, giving `(N, L', O)`.",
      "conv_transpose1d",
      "Each position of `(N, L, C)` adds the filters `(O, K, C / groups)` to the result, `stride`\n"
      "apart. `padding` is cut from both ends, less `output_padding` at the far one.");
  bind_rank<std::pair<int, int>, conv2d, conv_transpose2d>(
      m, "conv2d",
      "Correlates `(N, H, W, C)` with filters `(O, KH, KW, C / groups)`, giving `(N, H', W', O)`.",
      "conv_transpose2d", "`conv_transpose1d` for `(N, H, W, C)` and `(O, KH, KW, C / groups)`.");
  bind_rank<std::tuple<int, int, int>, conv3d, conv_transpose3d>(
      m, "conv3d", "Correlates `(N, D, H, W, C)` with filters `(O, KD, KH, KW, C / groups)`.",
      "conv_transpose3d",
      "`conv_transpose1d` for `(N, D, H, W, C)` and `(O, KD, KH, KW, C / groups)`.");
  m.def("conv_general", general, "input"_a, "weight"_a, "stride"_a = 1, "padding"_a = 0,
        "kernel_dilation"_a = 1, "input_dilation"_a = 1, "groups"_a = 1, "flip"_a = false,
        nb::kw_only(), stream_argument(),
        "Correlates `(N, ..., C)` with filters `(O, ..., C / groups)` over one to three axes, or\n"
        "convolves with `flip`. `input_dilation` puts zeros between the input's elements.\n"
        "`padding` may be two lists, for the near and far ends; a negative one drops elements.");
  m.def("convolve", convolve, "a"_a, "v"_a, "mode"_a = "full", nb::kw_only(), stream_argument(),
        "The convolution of two 1-d arrays: wherever they overlap ('full'), where one lies inside\n"
        "the other ('valid'), or the middle part that is as long as the longer ('same').");
}

}  // namespace wootz::python
