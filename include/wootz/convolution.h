#pragma once

#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "wootz/array.h"

// Channels come last. An input is [batch, ..., channels] and a weight is [filters, ...,
// channels / groups], with one to three spatial axes; the result is [batch, ..., filters].
namespace wootz {

/// Spreads the input out by `input_dilation`, pads it with zeros, and correlates it with the
/// weight; with `flip`, convolves it. A negative padding drops that many elements of the input.
/// Each list has a value for each spatial axis, one for all of them, or none for the default.
array conv_general(const array& input, const array& weight, const std::vector<int>& stride,
                   const std::vector<int>& padding_lo, const std::vector<int>& padding_hi,
                   const std::vector<int>& kernel_dilation, const std::vector<int>& input_dilation,
                   int groups = 1, bool flip = false, Where s = {});
array conv_general(const array& input, const array& weight, const std::vector<int>& stride = {},
                   const std::vector<int>& padding = {},
                   const std::vector<int>& kernel_dilation = {},
                   const std::vector<int>& input_dilation = {}, int groups = 1, bool flip = false,
                   Where s = {});

array conv1d(const array& input, const array& weight, int stride = 1, int padding = 0,
             int dilation = 1, int groups = 1, Where s = {});
array conv2d(const array& input, const array& weight, const std::pair<int, int>& stride = {1, 1},
             const std::pair<int, int>& padding = {0, 0},
             const std::pair<int, int>& dilation = {1, 1}, int groups = 1, Where s = {});
array conv3d(const array& input, const array& weight,
             const std::tuple<int, int, int>& stride = {1, 1, 1},
             const std::tuple<int, int, int>& padding = {0, 0, 0},
             const std::tuple<int, int, int>& dilation = {1, 1, 1}, int groups = 1, Where s = {});

// Each input element adds a copy of the kernel to the result, `stride` after its neighbour's. Then
// `padding` is cut from both ends, and `output_padding` is given back at the far one.

array conv_transpose1d(const array& input, const array& weight, int stride = 1, int padding = 0,
                       int dilation = 1, int output_padding = 0, int groups = 1, Where s = {});
array conv_transpose2d(const array& input, const array& weight,
                       const std::pair<int, int>& stride = {1, 1},
                       const std::pair<int, int>& padding = {0, 0},
                       const std::pair<int, int>& dilation = {1, 1},
                       const std::pair<int, int>& output_padding = {0, 0}, int groups = 1,
                       Where s = {});
array conv_transpose3d(const array& input, const array& weight,
                       const std::tuple<int, int, int>& stride = {1, 1, 1},
                       const std::tuple<int, int, int>& padding = {0, 0, 0},
                       const std::tuple<int, int, int>& dilation = {1, 1, 1},
                       const std::tuple<int, int, int>& output_padding = {0, 0, 0}, int groups = 1,
                       Where s = {});

/// The convolution of two 1-d arrays. The mode is "full", "same" or "valid", as in NumPy.
array convolve(const array& a, const array& v, std::string_view mode = "full", Where s = {});

}  // namespace wootz
