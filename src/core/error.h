#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace wootz {

/// Throws "[op] message".
template <class Error = std::invalid_argument, class... Args>
[[noreturn]] void fail(std::string_view op, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format("[{}] {}", op, fmt::format(format, std::forward<Args>(args)...)));
}

[[noreturn]] inline void fail_index(std::string_view op, int64_t index, int64_t extent) {
  fail<std::out_of_range>(op, "Index {} is out of range for an axis of size {}.", index, extent);
}

}  // namespace wootz
