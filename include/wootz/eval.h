#pragma once

#include <concepts>
#include <span>
#include <vector>

#include "wootz/array.h"

namespace wootz {

/// Computes the arrays and returns when they are ready. An error that depends on data is thrown
/// here, and again by each later use of an array that it spoiled: std::out_of_range for a bad
/// index, std::bad_alloc when memory runs out.
void eval(std::span<const array> outputs);
inline void eval(const std::vector<array>& outputs) { eval(std::span(outputs)); }

template <std::same_as<array>... Arrays>
void eval(const array& first, const Arrays&... rest) {
  const array outputs[] = {first, rest...};
  eval(std::span(outputs));
}

/// Hands the arrays to their stream's worker and returns at once. Errors come at the next read.
void async_eval(std::vector<array> outputs);

template <std::same_as<array>... Arrays>
void async_eval(const array& first, const Arrays&... rest) {
  async_eval(std::vector<array>{first, rest...});
}

/// Waits for everything that `async_eval` has given to a stream.
void synchronize(const StreamOrDevice& s = {});

}  // namespace wootz
