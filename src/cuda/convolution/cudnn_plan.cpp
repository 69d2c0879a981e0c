#include "cuda/convolution/cudnn_plan.h"

#if __has_include(<cudnn_graph.h>)

#include <cudnn_graph.h>

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/error.h"
#include "cuda/library.h"
#include "cuda/per_gpu.h"

#include "wootz/small_vector.h"

namespace wootz::cuda::convolution {
namespace {

Library library{"cuDNN", "cudnn", CUDNN_MAJOR};

constexpr size_t kMostPlans = 512;
constexpr int64_t kMostCandidates = 32;
constexpr int64_t kMostWorkspace = int64_t{1} << 30;
constexpr std::array<int64_t, 3> kIds = {'x', 'w', 'y'};

using Integers = SmallVector<int64_t, 5>;

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const char* cause = WOOTZ_IMPORT(library, cudnnGetErrorString)(status);
  throw LibraryError(fmt::format("[conv] cuDNN failed: {}.", cause),
                     status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
}

class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    check(WOOTZ_IMPORT(library, cudnnBackendCreateDescriptor)(type, &made));
    handle_.reset(made, WOOTZ_IMPORT(library, cudnnBackendDestroyDescriptor));
  }

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

  template <class Values>
  void set_all(Name name, Type type, const Values& values) {
    check(WOOTZ_IMPORT(library, cudnnBackendSetAttribute)(handle(), name, type, std::ssize(values),
                                                          values.data()));
  }
  template <class T>
  void set(Name name, Type type, T value) {
    set_all(name, type, std::array{value});
  }
  void set(Name name, const Descriptor& part) {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.handle());
    parts_.push_back(part);
  }

  /// The start of `room` that was filled, which on failure is empty.
  template <class T>
  std::span<T> get(Name name, Type type, std::span<T> room) const {
    int64_t count = 0;
    const cudnnStatus_t status = WOOTZ_IMPORT(library, cudnnBackendGetAttribute)(
        handle(), name, type, std::ssize(room), &count, room.data());
    return room.first(status == CUDNN_STATUS_SUCCESS ? std::min(count, std::ssize(room)) : 0);
  }

  /// A description that cuDNN does not support fails here.
  cudnnStatus_t finalize() { return WOOTZ_IMPORT(library, cudnnBackendFinalize)(handle()); }
  bool is_supported() { return finalize() == CUDNN_STATUS_SUCCESS; }

 private:
  std::vector<Descriptor> parts_;  ///< They outlive the handle.
  std::shared_ptr<void> handle_;
};

cudnnDataType_t data_type(Dtype dtype) {
  if (dtype == float16) return CUDNN_DATA_HALF;
  if (dtype == bfloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// One field of each axis. cuDNN wants at least two, and is fastest with no more.
Integers along_axes(const Layer& layer, int64_t Layer::Axis::*field) {
  const Layer::Axis& outer = layer.axes[0];
  const bool flat = outer.x * outer.w * outer.y == 1 && outer.low == 0;
  Integers values;
  for (const Layer::Axis& axis : std::span(layer.axes).subspan(flat)) values.push_back(axis.*field);
  return values;
}

Descriptor tensor(const Layer& layer, int64_t id, int64_t count, int64_t Layer::Axis::*extent,
                  int64_t channels) {
  Integers extents{count, channels};
  for (const int64_t value : along_axes(layer, extent)) extents.push_back(value);
  Integers strides(extents.size(), 1);
  strides[0] = channels;
  for (size_t i = extents.size() - 1; i >= 2; --i) {
    strides[i] = strides[0];
    strides[0] *= extents[i];
  }
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(layer.dtype));
  tensor.set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, extents);
  tensor.set_all(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides);
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16});
  return tensor;
}

Descriptor correlation(const Layer& layer) {
  Descriptor made(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  made.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           data_type(layer.dtype == float64 ? float64 : float32));
  made.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
  made.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64,
           static_cast<int64_t>(along_axes(layer, &Layer::Axis::x).size()));
  for (const auto& [name, field] :
       {std::pair{CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &Layer::Axis::low},
        std::pair{CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &Layer::Axis::high},
        std::pair{CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &Layer::Axis::stride},
        std::pair{CUDNN_ATTR_CONVOLUTION_DILATIONS, &Layer::Axis::dilation}}) {
    made.set_all(name, CUDNN_TYPE_INT64, along_axes(layer, field));
  }
  return made;
}

// What each form calls its scales, and then x, w, y and the correlation.
struct Form {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name alpha, beta, parts[4];
};
constexpr Form kForms[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC}}};

std::optional<Descriptor> graph_of(cudnnHandle_t handle, const Layer& layer) {
  const int64_t filters = layer.groups * layer.filters;
  Descriptor parts[] = {
      tensor(layer, kIds[0], layer.batch, &Layer::Axis::x, layer.groups * layer.channels),
      tensor(layer, kIds[1], filters, &Layer::Axis::w, layer.channels),
      tensor(layer, kIds[2], layer.batch, &Layer::Axis::y, filters), correlation(layer)};
  const Form& form = kForms[static_cast<int>(layer.unknown)];
  Descriptor operation(form.type);
  for (size_t i = 0; i < std::size(parts); ++i) {
    if (!parts[i].is_supported()) return std::nullopt;
    operation.set(form.parts[i], parts[i]);
  }
  for (const auto& [name, scale] : {std::pair{form.alpha, 1.0F}, std::pair{form.beta, 0.0F}}) {
    if (layer.dtype == float64) {
      operation.set(name, CUDNN_TYPE_DOUBLE, double{scale});
    } else {
      operation.set(name, CUDNN_TYPE_FLOAT, scale);
    }
  }
  if (!operation.is_supported()) return std::nullopt;
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.is_supported() ? std::optional(graph) : std::nullopt;
}

// Engines without tensor cores are no faster than Wootz's own kernels.
bool is_acceptable(const Descriptor& configuration) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t filled[] = {engine.handle()};
  if (configuration.get<void*>(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, filled)
          .empty()) {
    return false;
  }
  cudnnBackendNumericalNote_t room[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                             CUDNN_TYPE_NUMERICAL_NOTE, room);
  const auto has = [&](cudnnBackendNumericalNote_t note) {
    return std::ranges::count(notes, note) > 0;
  };
  return has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && !has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
         !has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
         !has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) && !has(CUDNN_NUMERICAL_NOTE_FFT) &&
         !has(CUDNN_NUMERICAL_NOTE_WINOGRAD);
}

struct Plan {
  Descriptor descriptor;
  int64_t workspace_bytes;
  Descriptor graph;  ///< Kept for as long as the plan.
};

// The first acceptable engine in the order of cuDNN's heuristic, which times nothing.
std::optional<Plan> plan_for(cudnnHandle_t handle, const Layer& layer) {
  const std::optional<Descriptor> graph = graph_of(handle, layer);
  if (!graph) return std::nullopt;
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, *graph);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A);
  if (!heuristic.is_supported()) return std::nullopt;

  std::vector<Descriptor> candidates;
  cudnnBackendDescriptor_t room[kMostCandidates];
  for (auto& slot : room)
    slot = candidates.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle();
  const size_t count =
      heuristic.get<void*>(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room)
          .size();
  for (const Descriptor& candidate : std::span(candidates).first(count)) {
    if (!is_acceptable(candidate)) continue;
    Plan plan{Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR), 0, *graph};
    plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Releases before 9.8 need it.
    plan.descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
#pragma GCC diagnostic pop
    if (!plan.descriptor.is_supported()) continue;
    plan.descriptor.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                 {&plan.workspace_bytes, 1});
    if (plan.workspace_bytes <= kMostWorkspace) return plan;
  }
  return std::nullopt;
}

class Engines {
 public:
  explicit Engines(Launcher& launcher) : stream_(launcher.stream()) {
    try {
      library.find("cudnnCreate");
    } catch (const std::runtime_error&) {
      return;  // It is not installed, so no layer has a plan.
    }
    check(WOOTZ_IMPORT(library, cudnnCreate)(&handle_));
    check(WOOTZ_IMPORT(library, cudnnSetStream)(handle_, stream_));
  }

  cudnnHandle_t handle() const { return handle_; }

  const std::optional<Plan>& plan(const Layer& layer) {
    auto found =
        std::find_if(plans_.begin(), plans_.end(), [&](const auto& p) { return p.first == layer; });
    if (found == plans_.end()) {
      found = plans_.emplace(found, layer, handle_ ? plan_for(handle_, layer) : std::nullopt);
    }
    plans_.splice(plans_.begin(), plans_, found);
    if (plans_.size() > kMostPlans) {  // The oldest one's kernels may still be queued.
      cuda::check(cudaStreamSynchronize(stream_), "Waiting for the device");
      plans_.pop_back();
    }
    return found->second;
  }

 private:
  cudaStream_t stream_;
  cudnnHandle_t handle_ = nullptr;
  std::list<std::pair<Layer, std::optional<Plan>>> plans_;  ///< The last used comes first.
};

}  // namespace

bool has_engine(Launcher& launcher, const Layer& layer) {
  return launcher.dry() || PerGpu<Engines>(launcher)->plan(layer).has_value();
}

void run_engine(Launcher& launcher, const Layer& layer, void* x, void* w, void* y) {
  if (launcher.dry()) return;
  const PerGpu<Engines> engines(launcher);
  const Plan& plan = engines->plan(layer).value();
  const Memory workspace =
      plan.workspace_bytes > 0 ? launcher.scratch(plan.workspace_bytes) : Memory();
  Descriptor pointers(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pointers.set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kIds);
  pointers.set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::array{x, w, y});
  pointers.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.data());
  check(pointers.finalize());
  check(WOOTZ_IMPORT(library, cudnnBackendExecute)(engines->handle(), plan.descriptor.handle(),
                                                   pointers.handle()));
}

}  // namespace wootz::cuda::convolution

#else

// A toolkit without cuDNN.
namespace wootz::cuda::convolution {

bool has_engine(Launcher& /*launcher*/, const Layer& /*layer*/) { return false; }
void run_engine(Launcher& /*launcher*/, const Layer& /*layer*/, void* /*x*/, void* /*w*/,
                void* /*y*/) {}

}  // namespace wootz::cuda::convolution

#endif
