#include "cuda/matmul/cublas.h"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "core/error.h"
#include "cuda/library.h"
#include "cuda/matmul/layout.h"
#include "cuda/per_gpu.h"
#include "cuda/precision.h"

namespace wootz::cuda {
namespace {

Library cublas_lt{"cuBLAS", "cublasLt", CUBLAS_VER_MAJOR};

// What NVIDIA recommends for its largest GPUs. A plan takes only what its algorithm needs.
constexpr uint64_t kWorkspaceBytes = 32 << 20;
constexpr size_t kMaxPlans = 1024;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const char* cause = WOOTZ_IMPORT(cublas_lt, cublasLtGetStatusString)(status);
  throw LibraryError(fmt::format("[matmul] cuBLAS failed: {}.", cause),
                     status == CUBLAS_STATUS_ALLOC_FAILED);
}

// A matrix as the library sees it: each line is a column.
struct Layout {
  Layout(const Matrices& x, int64_t rows, int64_t columns, Dtype dtype) {
    const Lines lines = lines_of(x, rows, columns).value();
    transposed = lines.rows ? CUBLAS_OP_N : CUBLAS_OP_T;
    length = lines.length;
    count = lines.count;
    stride = count == 1 ? round_up(length, 8) : lines.stride;
    batch_stride = x.batch_strides[0];
    alignment = static_cast<uint32_t>(cuda::alignment(x, lines, dtype));
  }
  bool operator==(const Layout&) const = default;

  int64_t length;
  int64_t count;
  int64_t stride;
  int64_t batch_stride;
  uint32_t alignment;
  int32_t transposed;
};

// All that the choice of an algorithm depends on. The library is column-major, so it computes the
// transpose: its A is our `b`, and its B our `a`.
struct Problem {
  bool operator==(const Problem&) const = default;

  std::array<Layout, 4> layouts;  // Its A, B, C and D.
  int64_t batch;
  int32_t dtype;
  Addend addend;
};

struct ProblemHash {
  size_t operator()(const Problem& problem) const {
    static_assert(std::has_unique_object_representations_v<Problem>);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&problem), sizeof problem});
  }
};

cudaDataType data_type(Dtype dtype) {
  if (dtype == float16) return CUDA_R_16F;
  if (dtype == bfloat16) return CUDA_R_16BF;
  if (dtype == float32) return CUDA_R_32F;
  return dtype == float64 ? CUDA_R_64F : CUDA_C_32F;
}

// Descriptors in our own memory, which need no destruction, and the algorithm for them.
struct Plan {
  Plan(cublasLtHandle_t handle, const Problem& problem, const void* bias) {
    const auto dtype = static_cast<Dtype>(problem.dtype);
    const bool narrow = size_of(dtype) == 2;
    const cublasComputeType_t compute = dtype == float64           ? CUBLAS_COMPUTE_64F
                                        : !narrow && allows_tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                   : CUBLAS_COMPUTE_32F;
    check(WOOTZ_IMPORT(cublas_lt, cublasLtMatmulDescInit_internal)(
        &operation, sizeof operation, compute, data_type(narrow ? float32 : dtype)));
    set(CUBLASLT_MATMUL_DESC_TRANSA, problem.layouts[0].transposed);
    set(CUBLASLT_MATMUL_DESC_TRANSB, problem.layouts[1].transposed);
    if (problem.addend == Addend::bias) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }

    cublasLtMatmulPreferenceOpaque_t preference;
    check(WOOTZ_IMPORT(cublas_lt, cublasLtMatmulPreferenceInit_internal)(&preference,
                                                                         sizeof preference));
    const auto prefer = [&](int attribute, auto value) {
      check(WOOTZ_IMPORT(cublas_lt, cublasLtMatmulPreferenceSetAttribute)(
          &preference, static_cast<cublasLtMatmulPreferenceAttributes_t>(attribute), &value,
          sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    // The other schemes would round the parts of a sum to 16 bits.
    if (narrow)
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (int i = 0; i < 4; ++i) {
      describe(layouts[i], problem.layouts[i], dtype, static_cast<int32_t>(problem.batch));
      prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, problem.layouts[i].alignment);
    }
    const cublasStatus_t status = WOOTZ_IMPORT(cublas_lt, cublasLtMatmulAlgoGetHeuristic)(
        handle, &operation, &layouts[0], &layouts[1], &layouts[2], &layouts[3], &preference, 1,
        &choice, &choices);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    check(WOOTZ_IMPORT(cublas_lt, cublasLtMatmulDescSetAttribute)(&operation, attribute, &value,
                                                                  sizeof value));
  }

  static void describe(cublasLtMatrixLayoutOpaque_t& to, const Layout& layout, Dtype dtype,
                       int32_t batch) {
    check(WOOTZ_IMPORT(cublas_lt, cublasLtMatrixLayoutInit_internal)(
        &to, sizeof to, data_type(dtype), layout.length, layout.count, layout.stride));
    const auto set = WOOTZ_IMPORT(cublas_lt, cublasLtMatrixLayoutSetAttribute);
    check(set(&to, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    check(set(&to, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &layout.batch_stride,
              sizeof(int64_t)));
  }

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t layouts[4]{};
  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
};

struct Cublas {
  explicit Cublas(Launcher& /*launcher*/) {
    check(WOOTZ_IMPORT(cublas_lt, cublasLtCreate)(&handle));
  }

  cublasLtHandle_t handle = nullptr;
  std::unordered_map<Problem, Plan, ProblemHash> plans;
};

// A factor as the library reads it for any dtype: a double, or a float and an imaginary part.
struct alignas(16) Scale {
  Scale(double x, Dtype dtype)
      : bits(dtype == float64 ? std::bit_cast<uint64_t>(x)
                              : std::bit_cast<uint32_t>(static_cast<float>(x))) {}
  uint64_t bits;
};

}  // namespace

bool call_cublas(Launcher& launcher, Dtype dtype, const Gemm& gemm, Addend addend) {
  if (launcher.dry()) return true;
  const Matrices& third = addend == Addend::matrix ? gemm.addend : gemm.c;
  const Problem problem{
      {Layout(gemm.b, gemm.k, gemm.n, dtype), Layout(gemm.a, gemm.m, gemm.k, dtype),
       Layout(third, gemm.m, gemm.n, dtype), Layout(gemm.c, gemm.m, gemm.n, dtype)},
      gemm.batch[0],
      static_cast<int32_t>(dtype),
      addend};
  for (const Layout& layout : problem.layouts) {
    if (std::max({layout.length, layout.count, layout.stride}) > INT32_MAX) return false;
  }

  const PerGpu<Cublas> cublas(launcher);
  if (cublas->plans.size() >= kMaxPlans) cublas->plans.clear();
  Plan& plan =
      cublas->plans.try_emplace(problem, cublas->handle, problem, gemm.addend.data).first->second;
  if (plan.choices == 0) return false;
  if (addend == Addend::bias) plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.addend.data);
  const size_t bytes = plan.choice.workspaceSize;
  const Memory workspace = bytes == 0 ? Memory() : launcher.scratch(bytes);
  const Scale alpha(gemm.alpha, dtype);
  const Scale beta(addend == Addend::matrix ? gemm.beta : 0, dtype);
  check(WOOTZ_IMPORT(cublas_lt, cublasLtMatmul)(
      cublas->handle, &plan.operation, &alpha, gemm.b.data, &plan.layouts[0], gemm.a.data,
      &plan.layouts[1], &beta, third.data, &plan.layouts[2], gemm.c.data, &plan.layouts[3],
      &plan.choice.algo, workspace.data(), bytes, launcher.stream()));
  return true;
}

}  // namespace wootz::cuda
