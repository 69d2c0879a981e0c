#pragma once

#include "cpu/linalg/job.h"

// Small real matrices, one in each lane of a vector. No result depends on the other lanes.
namespace wootz::cpu::factoring {

/// Whether this is the faster way for the job. The answer depends on its shapes alone.
template <class T>
bool suits_lanes(const Job<T>& job) {
  const int64_t extent = std::max({job.m, job.n, job.sides});
  const bool many = job.count >= 8;
  switch (job.work.kind) {
    case Kind::eig:
      return false;
    // Jacobi's rotations take several times LAPACK's arithmetic, so they need full vectors.
    case Kind::svd:
    case Kind::eigh:
      return many && extent <= 32;
    case Kind::qr:
      return extent <= (many ? 32 : 24);
    default:
      return extent <= (many ? 32 : 16);
  }
}

void run_in_lanes(const Job<float>& job);
void run_in_lanes(const Job<double>& job);

}  // namespace wootz::cpu::factoring
