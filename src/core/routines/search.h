#pragma once

#include <cstdint>

namespace wootz {

/// Looks up each element of input 1 in input 0, a table in the order of `sort`. Both are dense and
/// of one dtype, of 4 or 8 bytes. A table that is out of order gives some position within it.
struct Search {
  enum class Answer : uint8_t {
    left,    ///< How many entries come before the value, as uint32 or uint64.
    right,   ///< The same, with those that tie.
    member,  ///< Whether an entry equals the value, as bool. NaN equals nothing.
  };
  Answer answer;
};

}  // namespace wootz
