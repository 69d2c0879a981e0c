#pragma once

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <string>

namespace wootz::cuda {

/// A threshold that a thread can override, for tuning.
inline int64_t knob(const char* name, int64_t usual) {
  static const bool tuning = std::getenv("WOOTZ_KNOBS") != nullptr;
  if (!tuning) return usual;
  thread_local const std::string variable = "WOOTZ_KNOBS_" + std::to_string(pthread_self());
  const char* all = std::getenv(variable.c_str());
  const char* found = all == nullptr ? nullptr : std::strstr(all, name);
  return found == nullptr ? usual : std::atoll(found + std::strlen(name));
}

}  // namespace wootz::cuda
