#include "cpu/linalg/lapack.h"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapack.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "core/error.h"
#include "cpu/linalg/blocks.h"

// Calls the routine for T. That for complex numbers may have a name and arguments of its own.
#define WOOTZ_REAL_LAPACK(name, ...)        \
  if constexpr (std::is_same_v<T, float>) { \
    LAPACK_s##name(__VA_ARGS__);            \
  } else {                                  \
    LAPACK_d##name(__VA_ARGS__);            \
  }
#define WOOTZ_LAPACK(name, ...)          \
  if constexpr (kComplex<T>) {           \
    LAPACK_c##name(__VA_ARGS__);         \
  } else {                               \
    WOOTZ_REAL_LAPACK(name, __VA_ARGS__) \
  }

namespace wootz::cpu::factoring {
namespace {

// A scratch matrix, with the extents as LAPACK takes them.
template <class T>
struct Fortran : Scratch<T> {
  Fortran(int64_t rows, int64_t columns)
      : Scratch<T>(rows, columns),
        m(rows),
        n(columns),
        pitch(std::max<int64_t>(1, this->column_stride)) {}
  explicit Fortran(const View<T>& a) : Fortran(a.rows, a.columns) { Blocks<T>::copy(*this, a); }

  int m;
  int n;
  int pitch;
};

int checked_count(double size) {
  if (size > INT_MAX) {
    fail<std::runtime_error>("linalg", "The matrix needs more workspace than LAPACK can index.");
  }
  return static_cast<int>(size);
}

template <class T>
Fortran<T> workspace(double size) {
  return {checked_count(size), 1};
}

// Calls `routine(work, &size)` to learn the best size, which comes rounded to T, and then to run.
template <class T, class Routine>
void with_workspace(double at_least, Routine routine) {
  checked_count(at_least);  // Before LAPACK's own count overflows.
  T best = 0;
  const int query = -1;
  routine(&best, &query);
  const auto work = workspace<T>(std::max(at_least, std::real(best) * (1 + 1e-6) + 1));
  routine(work.data, &work.m);
}

// A real matrix's eigenvectors come as the real and imaginary parts of the first of each pair.
template <class T>
void join_pairs(const View<T>& parts, const T* imaginary, const View<complex64_t>& vectors) {
  for (int64_t i = 0; i < parts.rows; ++i) {
    for (int64_t j = 0; j < parts.columns; ++j) {
      const bool pair = imaginary[j] != 0;
      const complex64_t value(parts(i, j), pair ? parts(i, j + 1) : 0);
      vectors(i, j) = value;
      if (pair) vectors(i, ++j) = std::conj(value);
    }
  }
}

}  // namespace

// Reflections are applied a block at a time, by GEMM, unless the matrix is small.
template <class T>
void Lapack<T>::qr(View<T> a, View<T> q, View<T> r) {
  const Fortran<T> x(a);
  const int k = std::min(x.m, x.n);
  const bool small = a.rows * a.columns * sizeof(T) <= 32 << 10;
  const int block = small ? 1 : std::min(k, k > 1200 ? 96 : k > 200 ? 32 : 16);
  const Fortran<T> factors(block, k);
  const Fortran<T> work(x.n, block);
  int info = 0;
  const auto store_r = [&] {
    Blocks<T>::copy(r, x.block(0, 0, k, x.n));
    Blocks<T>::keep(Triangle::upper, r);
  };
  if (small) {
    WOOTZ_LAPACK(geqr2, &x.m, &x.n, x.data, &x.pitch, factors.data, work.data, &info)
    store_r();
    if constexpr (kComplex<T>) {
      LAPACK_cungqr(&x.m, &k, &k, x.data, &x.pitch, factors.data, work.data, &work.m, &info);
    } else {
      WOOTZ_REAL_LAPACK(orgqr, &x.m, &k, &k, x.data, &x.pitch, factors.data, work.data, &work.m,
                        &info)
    }
    return Blocks<T>::copy(q, x.block(0, 0, x.m, k));
  }

  // Applies the block of reflections at `start` to the columns of `target` from `first` on.
  const auto reflect = [&](int start, const char* form, const Fortran<T>& target, int first) {
    const int rows = x.m - start;
    const int columns = target.n - first;
    const int count = std::min(block, k - start);
    WOOTZ_LAPACK(larfb, "L", form, "F", "C", &rows, &columns, &count, &x(start, start), &x.pitch,
                 &factors(0, start), &factors.pitch, target.from(start, first).data, &target.pitch,
                 work.data, &work.pitch)
  };
  for (int start = 0; start < k; start += block) {
    const int rows = x.m - start;
    const int count = std::min(block, k - start);
    T* const panel = &x(start, start);
    // A narrow panel is factored a column at a time, and a wide one by halves.
    if (count <= 32) {
      WOOTZ_LAPACK(geqrt2, &rows, &count, panel, &x.pitch, &factors(0, start), &factors.pitch,
                   &info)
    } else {
      WOOTZ_LAPACK(geqrt3, &rows, &count, panel, &x.pitch, &factors(0, start), &factors.pitch,
                   &info)
    }
    reflect(start, kComplex<T> ? "C" : "T", x, start + count);
  }
  store_r();
  const Fortran<T> basis(x.m, k);
  Blocks<T>::set_identity(basis);
  for (int start = (k - 1) / block * block; start >= 0; start -= block) {
    reflect(start, "N", basis, start);
  }
  Blocks<T>::copy(q, basis);
}

template <class T>
bool Lapack<T>::svd(View<T> a, Real<T>* values, View<T> u, View<T> vt) {
  // LAPACK is faster on tall matrices, whose reflections are dense columns.
  if (a.rows < a.columns || (a.rows == a.columns && a.row_stride != 1)) {
    return svd(a.transposed(), values, vt.transposed(), u.transposed());
  }
  const bool vectors = u.data != nullptr;
  const Fortran<T> x(a);
  const Fortran<T> left(vectors ? u.rows : 0, u.columns);
  const Fortran<T> right(vectors ? vt.rows : 0, vt.columns);
  const double k = x.n;
  const auto integers = workspace<int>(8 * k);
  const char* job = !vectors ? "N" : u.columns == u.rows ? "A" : "S";
  int info = 0;
  with_workspace<T>(vectors ? 4 * k * k + 7 * k + x.m : 0, [&](T* work, const int* size) {
    if constexpr (kComplex<T>) {
      const auto reals =
          workspace<float>(vectors ? k * std::max(5 * k + 5, 2 * (x.m + k) + 1) : 7 * k);
      LAPACK_cgesdd(job, &x.m, &x.n, x.data, &x.pitch, values, left.data, &left.pitch, right.data,
                    &right.pitch, work, size, reals.data, integers.data, &info);
    } else {
      WOOTZ_REAL_LAPACK(gesdd, job, &x.m, &x.n, x.data, &x.pitch, values, left.data, &left.pitch,
                        right.data, &right.pitch, work, size, integers.data, &info)
    }
  });
  if (vectors) {
    Blocks<T>::copy(u, left);
    Blocks<T>::copy(vt, right);
  }
  return info == 0;
}

template <class T>
bool Lapack<T>::eigh(View<T> a, Real<T>* values, View<T> vectors) {
  const Fortran<T> x(a);
  const bool wanted = vectors.data != nullptr;
  const char* job = wanted ? "V" : "N";
  const double n = x.n;
  const auto integers = workspace<int>(5 * n + 3);
  // The size that LAPACK asks for leaves too little to apply the reflections in blocks.
  const double room = wanted ? 2 * n * n + 72 * n + 4161 : 0;
  int info = 0;
  with_workspace<T>(room, [&](T* work, const int* size) {
    if constexpr (kComplex<T>) {
      const auto reals = workspace<float>(wanted ? 2 * n * n + 5 * n + 1 : n);
      LAPACK_cheevd(job, "L", &x.n, x.data, &x.pitch, values, work, size, reals.data, &reals.m,
                    integers.data, &integers.m, &info);
    } else {
      WOOTZ_REAL_LAPACK(syevd, job, "L", &x.n, x.data, &x.pitch, values, work, size, integers.data,
                        &integers.m, &info)
    }
  });
  if (wanted) Blocks<T>::copy(vectors, x);
  return info == 0;
}

template <class T>
bool Lapack<T>::eig(View<T> a, complex64_t* values, View<complex64_t> vectors) {
  const Fortran<T> x(a);
  const bool wanted = vectors.data != nullptr;
  const char* job = wanted ? "V" : "N";
  const Fortran<T> right(wanted ? x.n : 0, x.n);
  std::vector<Real<T>> reals(2 * a.rows);
  const int one = 1;
  int info = 0;
  with_workspace<T>(0, [&](T* work, const int* size) {
    if constexpr (kComplex<T>) {
      LAPACK_cgeev("N", job, &x.n, x.data, &x.pitch, values, nullptr, &one, right.data,
                   &right.pitch, work, size, reals.data(), &info);
    } else {
      WOOTZ_REAL_LAPACK(geev, "N", job, &x.n, x.data, &x.pitch, reals.data(), &reals[x.n], nullptr,
                        &one, right.data, &right.pitch, work, size, &info)
    }
  });
  if (info != 0) return false;
  if constexpr (kComplex<T>) {
    if (wanted) Blocks<T>::copy(vectors, right);
  } else {
    for (int i = 0; i < x.n; ++i) values[i] = complex64_t(reals[i], reals[x.n + i]);
    if (wanted) join_pairs<T>(right, &reals[x.n], vectors);
  }
  return true;
}

template struct Lapack<float>;
template struct Lapack<double>;
template struct Lapack<complex64_t>;

}  // namespace wootz::cpu::factoring
