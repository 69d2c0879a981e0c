#include "cuda/walk.h"

#include <fmt/compile.h>

#include <functional>
#include <numeric>

#include "cuda/type_name.h"

namespace wootz::cuda {
namespace {

constexpr std::string_view kAccessNames[] = {"dense",   "row",    "uniform", "repeated",
                                             "strided", "staged", "position"};

bool is_dense(const View& view, const Shape& shape) {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > 1 && view.strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

bool streams(const View& view) {
  return view.access != Access::position && view.strides.back() != 0;
}

Access choose_access(const View& view, const Shape& shape, int lanes) {
  if (view.access == Access::position) return Access::position;
  const auto all_strides = [&](size_t count, auto test) {
    return std::all_of(view.strides.begin(), view.strides.begin() + count, test);
  };
  if (all_strides(shape.size(), std::logical_not())) return Access::uniform;
  const int bytes = lanes * view.size;
  const bool aligned = bytes <= kVectorBytes && view.address % bytes == 0;
  if (aligned && is_dense(view, shape)) return Access::dense;
  if (lanes == 1 || shape.back() % lanes != 0) return Access::strided;
  if (view.strides.back() == 0) return Access::repeated;
  const bool rows_aligned =
      aligned && all_strides(shape.size() - 1, [&](int64_t stride) { return stride % lanes == 0; });
  return rows_aligned && view.strides.back() == 1 ? Access::row : Access::strided;
}

}  // namespace

std::string_view access_name(Access access) { return kAccessNames[static_cast<int>(access)]; }

uint64_t address_of(const Operand& operand) {
  return operand.data != nullptr ? reinterpret_cast<uintptr_t>(operand.data)
                                 : operand.offset * size_of(operand.dtype);
}

View::View(const Operand& operand)
    : type(type_name(operand.dtype)),
      size(static_cast<int>(size_of(operand.dtype))),
      address(address_of(operand)),
      strides(operand.strides) {}

View View::positions(int64_t start, const Strides& strides) {
  View view(Operand{.strides = strides, .dtype = int64});
  view.address = start;
  view.access = Access::position;
  return view;
}

Walk::Walk(const Stage& stage, const Program& program) : Walk(stage.shape, constants_of(program)) {
  for (const Operand& input : stage.inputs) views.emplace_back(input);
  inputs = views.size();
  for (const Instruction& instruction : program.code) {
    if (instruction.op != Op::Position) continue;
    const Operand& input = stage.inputs[instruction.args[0]];
    views[instruction.args[0]] = View::positions(input.offset, input.strides);
  }
}

int64_t Walk::size() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool Walk::wide() const {
  int64_t reach = size();
  for (const View& view : views) {
    int64_t span = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      span += (shape[axis] - 1) * std::abs(view.strides[axis]);
    }
    reach = std::max(reach, span);
  }
  return needs_wide_index(reach);
}

int Walk::largest_element() const {
  int largest = 1;
  for (const View& view : views) {
    if (streams(view)) largest = std::max(largest, view.size);
  }
  return largest;
}

int Walk::input_bytes_per_point() const {
  int bytes = 0;
  for (size_t i = 0; i < inputs; ++i) bytes += streams(views[i]) ? views[i].size : 0;
  return bytes;
}

bool Walk::pack(int count) {
  lanes = count;
  for (View& view : views) view.access = choose_access(view, shape, lanes);
  // Without coordinates to work out, one kernel serves every size at no cost.
  const auto is_flat = [](const View& view) {
    return view.access == Access::dense || view.access == Access::uniform;
  };
  const bool flat = shape.size() == 1 || std::ranges::all_of(views, is_flat);
  straddles = lanes > 1 && (flat || shape.back() % lanes != 0);
  return std::ranges::all_of(outputs(), [](const View& view) {
    return view.access == Access::dense || view.access == Access::row;
  });
}

std::string Walk::declaration() const {
  fmt::memory_buffer text;
  const fmt::appender out(text);
  fmt::format_to(out, FMT_COMPILE("using Stage = Walk<{}, {}, {}, {}, {}, List<"),
                 index_name(wide()), shape.size(), lanes, straddles, constants.size());
  for (size_t slot = 0; slot < views.size(); ++slot) {
    const std::string_view separator = slot == inputs ? ">, List<" : slot > 0 ? ", " : "";
    fmt::format_to(out, FMT_COMPILE("{}Operand<{}, {}, Access::{}>"), separator, slot,
                   views[slot].type, access_name(views[slot].access));
  }
  text.append(std::string_view(">>;\n"));
  return fmt::to_string(text);
}

Words Walk::argument() const {
  Words words{static_cast<uint64_t>(size())};
  const bool wide_index = wide();
  for (const int64_t extent : shape) append(words, Divisor(extent, wide_index));
  for (const View& view : views) {
    words.push_back(view.address);
    for (const int64_t stride : view.strides) words.push_back(stride);
  }
  for (const uint64_t constant : constants) words.push_back(constant);
  words.push_back(0);
  return words;
}

}  // namespace wootz::cuda
