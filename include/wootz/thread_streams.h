#pragma once

#include "wootz/device.h"

namespace wootz {

/// Stands for a different stream in each thread, which is made at the thread's first use.
struct ThreadLocalStream {
  Stream get() const;
  operator StreamOrDevice() const { return get(); }

  int index = 0;
  Device device;
};

ThreadLocalStream new_thread_local_stream(Device device);

/// Waits for this thread's thread-local and default streams, and forgets them.
void clear_streams();

}  // namespace wootz
