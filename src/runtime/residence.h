#pragma once

#include "core/buffer.h"

// Which devices hold a buffer's bytes.
namespace wootz {

/// The buffer's memory on `device` if it has a current copy there, else null.
std::byte* resident(Buffer& buffer, Device device);

/// The buffer's memory on `device`, copied there if need be. Its writers must have finished.
std::byte* fetch(Buffer& buffer, Device device);

/// Gives an unwritten buffer its memory.
std::byte* place(Buffer& buffer, Device device, Memory memory);

/// Takes the memory on `device` from a buffer that nothing else refers to.
Memory take(Buffer& buffer, Device device);

/// Says that the copy on `device` is about to change, so that the others are out of date.
void claim(Buffer& buffer, Device device);

/// A device with a current copy: a GPU, if there is one.
Device holder(Buffer& buffer);

}  // namespace wootz
