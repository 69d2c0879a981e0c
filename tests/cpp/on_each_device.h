#pragma once

#include <gtest/gtest.h>
#include <wootz/wootz.h>

#include <vector>

namespace wootz {

/// Runs each test with the CPU as the default device, and with a GPU if there is one.
class OnEachDevice : public testing::TestWithParam<Device> {
 public:
  static std::vector<Device> devices() {
    std::vector<Device> all{Device::cpu};
    if (is_available(Device::gpu)) all.emplace_back(Device::gpu);
    return all;
  }

 private:
  StreamContext context_{GetParam()};
};

using Ints = std::vector<int32_t>;

inline Ints ints(const array& a) {
  const auto* data = a.data<int32_t>();
  return {data, data + a.size()};
}

/// The message of the Error that `action` throws.
template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace wootz
