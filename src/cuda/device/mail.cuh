#pragma once

// For host C++ and NVRTC alike.
namespace wootz::cuda {

/// The mailboxes of one launch. No word of them has its stamp yet.
struct Mail {
  char* boxes;
  unsigned long long stamp;  ///< Below 2^32.
};

}  // namespace wootz::cuda
