#include "cuda/linalg/solver.h"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <vector>

#include "cuda/library.h"
#include "cuda/per_gpu.h"

#define WOOTZ_SOLVER(function) WOOTZ_IMPORT(solver_library, cusolverDn##function)
#define WOOTZ_BLAS(function) WOOTZ_IMPORT(blas_library, cublas##function)

namespace wootz::cuda::factoring {
namespace {

Library solver_library{"cuSOLVER", "cusolver", CUSOLVER_VER_MAJOR};
Library blas_library{"cuBLAS", "cublas", CUBLAS_VER_MAJOR};

constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;
constexpr size_t kKeptHostBytes = 64 << 20;

void expect(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw LibraryError(
      fmt::format("[linalg] cuSOLVER failed with status {}.", static_cast<int>(status)),
      status == CUSOLVER_STATUS_ALLOC_FAILED);
}

void expect(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw LibraryError(
      fmt::format("[linalg] cuBLAS failed: {}.", WOOTZ_BLAS(GetStatusString)(status)),
      status == CUBLAS_STATUS_ALLOC_FAILED);
}

int narrow(int64_t extent) {
  if (extent > INT32_MAX) {
    fail<std::runtime_error>("linalg", "The GPU's libraries take at most 2^31 - 1 columns.");
  }
  return static_cast<int>(extent);
}

struct Blas {
  explicit Blas(Launcher& launcher) {
    expect(WOOTZ_BLAS(Create_v2)(&handle));
    expect(WOOTZ_BLAS(SetStream_v2)(handle, launcher.stream()));
  }

  cublasHandle_t handle = nullptr;
};

struct Dense {
  explicit Dense(Launcher& launcher) {
    expect(WOOTZ_SOLVER(Create)(&handle));
    expect(WOOTZ_SOLVER(SetStream)(handle, launcher.stream()));
    expect(WOOTZ_SOLVER(SetDeterministicMode)(handle, CUSOLVER_DETERMINISTIC_RESULTS));
    expect(WOOTZ_SOLVER(CreateParams)(&parameters));
    expect(WOOTZ_SOLVER(CreateGesvdjInfo)(&jacobi));
  }

  cusolverDnHandle_t handle = nullptr;
  cusolverDnParams_t parameters = nullptr;
  gesvdjInfo_t jacobi = nullptr;
  std::vector<std::byte> host_workspace;  // Kept, since new pages are slow to touch.
};

// Calls a routine of the generic interface, whose query takes the same leading arguments.
template <class Query, class Routine, class... Arguments>
void call(Launcher& launcher, void* info, Query query, Routine routine, Arguments... arguments) {
  const PerGpu<Dense> dense(launcher);
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  expect(query(dense->handle, dense->parameters, arguments..., &device_bytes, &host_bytes));
  const Memory device = launcher.scratch(std::max<size_t>(device_bytes, 1));
  std::vector<std::byte>& host = dense->host_workspace;
  if (host.size() < host_bytes) host.resize(host_bytes);
  expect(routine(dense->handle, dense->parameters, arguments..., device.data(), device_bytes,
                 host.data(), host_bytes, static_cast<int*>(info)));
  if (host_bytes > 0) check(cudaStreamSynchronize(launcher.stream()), "Running cuSOLVER");
  if (host.size() > kKeptHostBytes) host = std::vector<std::byte>();
}

template <class T, class Query, class Routine>
void accumulate_as(Launcher& launcher, void* info, Query query, Routine routine, int m, int n,
                   int k, void* a, void* taus) {
  const PerGpu<Dense> dense(launcher);
  int size = 0;
  expect(query(dense->handle, m, n, k, static_cast<T*>(a), m, static_cast<T*>(taus), &size));
  const Memory work = launcher.scratch(std::max(size, 1) * sizeof(T));
  expect(routine(dense->handle, m, n, k, static_cast<T*>(a), m, static_cast<T*>(taus),
                 reinterpret_cast<T*>(work.data()), size, static_cast<int*>(info)));
}

template <class T, class Routine>
void substitute_as(Launcher& launcher, Routine routine, const Solver::Triangle& a, int n, void* x) {
  const PerGpu<Blas> blas(launcher);
  const bool by_rows = a.matrix.across == 1;
  expect(routine(blas->handle, a.upper != by_rows ? CUBLAS_FILL_MODE_UPPER : kLower,
                 by_rows ? CUBLAS_OP_T : CUBLAS_OP_N,
                 a.unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, n,
                 static_cast<T*>(a.matrix.data), narrow(by_rows ? a.matrix.down : a.matrix.across),
                 static_cast<T*>(x), 1));
}

cusolverEigMode_t mode(bool vectors) {
  return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

}  // namespace

Solver::Solver(Launcher& launcher, const Element& element, int64_t count)
    : launcher_(launcher),
      element_(element),
      count_(count),
      info_(launcher.scratch(count * sizeof(int))) {}

void Solver::cholesky(int64_t n, void* a) const {
  if (launcher_.dry()) return;
  call(launcher_, info(), WOOTZ_SOLVER(Xpotrf_bufferSize), WOOTZ_SOLVER(Xpotrf), kLower, n,
       element_.type, a, n, element_.type);
}

void Solver::lu(int64_t m, int64_t n, void* a, void* pivots) const {
  if (launcher_.dry()) return;
  const auto routine = [&](auto handle, auto parameters, auto, auto, auto type, auto, auto, auto,
                           auto... work) {
    return WOOTZ_SOLVER(Xgetrf)(handle, parameters, m, n, type, a, m, static_cast<int64_t*>(pivots),
                                type, work...);
  };
  call(launcher_, info(), WOOTZ_SOLVER(Xgetrf_bufferSize), routine, m, n, element_.type, a, m,
       element_.type);
}

void Solver::substitute(const Triangle& a, int64_t n, void* x) const {
  if (launcher_.dry()) return;
  if (element_.type == CUDA_R_32F) {
    substitute_as<float>(launcher_, WOOTZ_BLAS(Strsv_v2), a, narrow(n), x);
  } else if (element_.type == CUDA_R_64F) {
    substitute_as<double>(launcher_, WOOTZ_BLAS(Dtrsv_v2), a, narrow(n), x);
  } else {
    substitute_as<cuComplex>(launcher_, WOOTZ_BLAS(Ctrsv_v2), a, narrow(n), x);
  }
}

void Solver::qr(int64_t m, int64_t n, void* a, void* taus) const {
  if (launcher_.dry()) return;
  const cudaDataType type = element_.type;
  call(launcher_, info(), WOOTZ_SOLVER(Xgeqrf_bufferSize), WOOTZ_SOLVER(Xgeqrf), m, n, type, a, m,
       type, taus, type);
}

void Solver::accumulate(int64_t m, int64_t n, int64_t k, void* a, void* taus) const {
  if (launcher_.dry()) return;
  if (element_.type == CUDA_R_32F) {
    accumulate_as<float>(launcher_, info(), WOOTZ_SOLVER(Sorgqr_bufferSize), WOOTZ_SOLVER(Sorgqr),
                         narrow(m), narrow(n), narrow(k), a, taus);
  } else if (element_.type == CUDA_R_64F) {
    accumulate_as<double>(launcher_, info(), WOOTZ_SOLVER(Dorgqr_bufferSize), WOOTZ_SOLVER(Dorgqr),
                          narrow(m), narrow(n), narrow(k), a, taus);
  } else {
    accumulate_as<cuComplex>(launcher_, info(), WOOTZ_SOLVER(Cungqr_bufferSize),
                             WOOTZ_SOLVER(Cungqr), narrow(m), narrow(n), narrow(k), a, taus);
  }
}

void Solver::eigh(int64_t n, void* a, void* values, bool vectors) const {
  if (launcher_.dry()) return;
  const auto with = [&](auto query, auto routine) {
    call(launcher_, info(), query, routine, mode(vectors), kLower, n, element_.type, a, n,
         element_.real().type, values, element_.type);
  };
  if (count_ == 1) return with(WOOTZ_SOLVER(Xsyevd_bufferSize), WOOTZ_SOLVER(Xsyevd));
  with([&](auto... leading) { return WOOTZ_SOLVER(XsyevBatched_bufferSize)(leading..., count_); },
       [&](auto... leading) { return WOOTZ_SOLVER(XsyevBatched)(leading..., count_); });
}

void Solver::eig(int64_t n, void* a, void* values, void* vectors) const {
  if (launcher_.dry()) return;
  const cudaDataType type = element_.type;
  call(launcher_, info(), WOOTZ_SOLVER(Xgeev_bufferSize), WOOTZ_SOLVER(Xgeev), mode(false),
       mode(vectors != nullptr), n, type, a, n, type, values, type, nullptr, n, type, vectors, n,
       type);
}

void Solver::svd(int64_t m, int64_t n, void* a, void* values, void* u, void* v, bool vectors,
                 bool thin) const {
  if (launcher_.dry()) return;
  const PerGpu<Dense> dense(launcher_);
  const auto with = [&](auto function, auto... last) {
    expect(function(dense->handle, mode(vectors), thin, narrow(m), narrow(n),
                    static_cast<double*>(a), narrow(m), static_cast<double*>(values),
                    static_cast<double*>(u), narrow(m), static_cast<double*>(v), narrow(n), last...,
                    dense->jacobi));
  };
  int size = 0;
  with(WOOTZ_SOLVER(Dgesvdj_bufferSize), &size);
  const Memory work = launcher_.scratch(std::max(size, 1) * sizeof(double));
  with(WOOTZ_SOLVER(Dgesvdj), reinterpret_cast<double*>(work.data()), size,
       static_cast<int*>(info()));
}

// To cuBLAS a row-major matrix is its transpose, so the factors change places.
void Solver::multiply(const Product& product) const {
  const auto& [m, n, k, a, b, c, alpha, beta, adjoint] = product;
  if (launcher_.dry() || m == 0 || n == 0) return;
  // The header overloads this name, so its type is spelled out.
  using Gemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, const void*,
                                  cudaDataType, int, const void*, void*, cudaDataType, int,
                                  cublasComputeType_t, cublasGemmAlgo_t);
  static const auto gemm = reinterpret_cast<Gemm>(blas_library.find("cublasGemmEx"));
  const PerGpu<Blas> blas(launcher_);
  const cudaDataType type = element_.type;
  // A real scalar is the start of a complex one.
  const cuDoubleComplex doubles[] = {{alpha, 0}, {beta, 0}};
  const cuComplex singles[] = {{static_cast<float>(alpha), 0}, {static_cast<float>(beta), 0}};
  const bool single = element_.real().type == CUDA_R_32F;
  const auto scalar = [&](int i) {
    return single ? static_cast<const void*>(singles + i) : doubles + i;
  };
  const bool by_rows = a.across == 1;
  const cublasOperation_t form = adjoint ? CUBLAS_OP_C : by_rows ? CUBLAS_OP_N : CUBLAS_OP_T;
  expect(gemm(blas->handle, CUBLAS_OP_N, form, narrow(n), narrow(m), narrow(k), scalar(0), b.data,
              type, narrow(b.down), a.data, type, narrow(by_rows ? a.down : a.across), scalar(1),
              c.data, type, narrow(c.down), single ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F,
              CUBLAS_GEMM_DEFAULT));
}

}  // namespace wootz::cuda::factoring
