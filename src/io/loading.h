#pragma once

#include <fmt/format.h>

#include <bit>
#include <functional>

#include "core/error.h"
#include "wootz/files.h"

// What the formats share when they load: checks that name the file, and arrays that are read later.
namespace wootz::io {

static_assert(std::endian::native == std::endian::little);

/// Throws "[load] Cannot read <label>: <cause>.".
template <class Error = std::runtime_error, class... Args>
[[noreturn]] void refuse(std::string_view label, fmt::format_string<Args...> cause,
                         Args&&... args) {
  fail<Error>("load", "Cannot read {}: {}.", label,
              fmt::format(cause, std::forward<Args>(args)...));
}

inline constexpr uint64_t kMaxHeaderBytes = 100'000'000;

/// Refuses a header that ends at `end`, if that is past the limit or the file's `size`.
void check_header(std::string_view label, uint64_t end, uint64_t size);

/// Refuses the `bytes` at `offset` of a file of `size`, if they pass its end. `name` is their
/// array's.
void check_data(std::string_view label, std::string_view name, uint64_t offset, uint64_t bytes,
                uint64_t size);

/// The size of an array in bytes. Refuses a shape that no array can have.
uint64_t checked_bytes(std::string_view label, const Shape& shape, Dtype dtype);

/// Turns elements as a file holds them into an array's: little-endian, and bools 0 or 1.
void normalise(std::byte* data, size_t bytes, Dtype dtype, bool big_endian);

/// A row-major array that `fill` writes whole: when it is evaluated if `file` is lazy, else now.
array read_array(const Reader& file, const Shape& shape, Dtype dtype, Stream stream,
                 std::function<void(std::byte*)> fill);

/// `read_array` of the elements at `offset`, which have been checked to lie in the file.
array stored_array(const std::shared_ptr<Reader>& file, uint64_t offset, const Shape& shape,
                   Dtype dtype, bool big_endian, Stream stream);

}  // namespace wootz::io
