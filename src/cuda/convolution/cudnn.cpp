// A problem as one of the forms that cuDNN knows.
#include <algorithm>
#include <optional>

#include "cuda/convolution/cudnn_plan.h"
#include "cuda/convolution/strategies.h"

namespace wootz::cuda::convolution {
namespace {

// Finds the padding at the far end, and the engine. Most engines want it the same at both ends.
bool complete(Launcher& launcher, Layer& layer) {
  for (Layer::Axis& axis : layer.axes) {
    const int64_t least =
        (axis.y - 1) * axis.stride + (axis.w - 1) * axis.dilation + 1 - axis.x - axis.low;
    axis.high = std::clamp(axis.low, least, least + axis.stride - 1);
    if (axis.low < 0 || axis.high < 0) return false;
  }
  return has_engine(launcher, layer);
}

// The weight with its taps in the order of use, or the reverse. If `exchanged` it is
// [groups, channels, taps, filters], and otherwise [groups, filters, taps, channels].
class Weight {
 public:
  Weight(Launcher& launcher, Problem problem, bool reversed, bool exchanged)
      : data_(problem.weight) {
    problem.flip = problem.flip != reversed;
    if (!problem.flip && !exchanged) return;
    Shape shape{problem.groups, problem.filters, problem.taps(), problem.channels};
    Operand from = weight_by_taps(problem);
    from.strides = {from.strides[kAxes], from.strides[kAxes + 1], from.strides[kLast], 1};
    if (exchanged) {
      std::swap(shape[1], shape[3]);
      std::swap(from.strides[1], from.strides[3]);
    }
    const Operand& to = copy_.emplace(launcher, shape, problem.dtype).operand;
    copy(launcher, shape, from, to);
    data_ = to.data;
  }

  std::byte* data() const { return data_; }

 private:
  std::optional<Temporary> copy_;
  std::byte* data_;
};

bool forward(Launcher& launcher, const Problem& p) {
  Layer layer{Layer::Unknown::y, p.dtype, p.batch, p.groups, p.channels, p.filters};
  for (int i = 0; const Axis& a : p.axes) {
    layer.axes[i++] = {a.size, a.taps, a.outputs, -a.start, 0, a.stride, a.dilation};
  }
  if (!complete(launcher, layer)) return false;
  run_engine(launcher, layer, p.input, Weight(launcher, p, false, false).data(), p.output);
  return true;
}

bool input_gradient(Launcher& launcher, const Problem& p) {
  Layer layer{Layer::Unknown::x, p.dtype, p.batch, p.groups, p.filters, p.channels};
  for (int i = 0; const Axis& a : p.axes) {
    if (a.stride > 1) return false;
    layer.axes[i++] = {a.outputs, a.taps,   a.size,    (a.taps - 1) * a.dilation + a.start,
                       0,         a.spread, a.dilation};
  }
  if (!complete(launcher, layer)) return false;
  run_engine(launcher, layer, p.output, Weight(launcher, p, true, true).data(), p.input);
  return true;
}

// The batch and the channels change places in all three arrays, as do the taps and the outputs.
bool weight_gradient(Launcher& launcher, const Problem& p) {
  if (p.groups > 1) return false;
  Layer layer{Layer::Unknown::w, p.dtype, p.channels, 1, p.batch, p.filters};
  int64_t area = 1;
  for (int i = 0; const Axis& a : p.axes) {
    layer.axes[i++] = {a.size, a.outputs, a.taps, -a.start, 0, a.dilation, a.stride};
    area *= a.size;
  }
  if (!complete(launcher, layer)) return false;
  const Temporary x(launcher, {p.channels, area, p.batch}, p.dtype);
  copy(launcher, {p.channels, area, p.batch},
       {.strides = {1, p.channels, area * p.channels}, .dtype = p.dtype, .data = p.input},
       x.operand);
  const Shape shape{p.filters, p.pixels() / p.batch, p.batch};
  const Temporary w(launcher, shape, p.dtype);
  run_engine(launcher, layer, x.operand.data, w.operand.data,
             Weight(launcher, p, false, true).data());
  copy(launcher, shape, w.operand,
       {.strides = {1, p.filters, shape[1] * p.filters}, .dtype = p.dtype, .data = p.output});
  return true;
}

}  // namespace

bool by_cudnn(Launcher& launcher, const Problem& problem) {
  if (problem.phased()) return input_gradient(launcher, problem);
  const bool long_kernel = problem.taps() > std::max(48LL, problem.pixels() / problem.batch);
  return long_kernel ? weight_gradient(launcher, problem) : forward(launcher, problem);
}

}  // namespace wootz::cuda::convolution
