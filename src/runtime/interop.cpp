#include "wootz/interop.h"

#include <algorithm>

#include "core/error.h"
#include "core/node.h"
#include "plan/layout.h"
#include "runtime/backends.h"
#include "runtime/host.h"
#include "runtime/residence.h"

namespace wootz {
namespace {

// Whether the elements fill a block of memory, forwards, with the axes in any order.
bool is_dense(const Node& node) {
  const Axes order = plan::memory_order(node.shape, node.strides);
  const Strides dense = plan::dense_strides(node.shape, order);
  return std::ranges::all_of(order, [&](int axis) { return node.strides[axis] == dense[axis]; });
}

// Work of either library may still be using the memory when a loan on a GPU ends.
void finish_work(Device device) noexcept {
  try {
    backend(device).synchronize();
  } catch (const std::exception&) {  // The device is lost or shut down, so nothing runs on it.
  }
}

struct Loan {
  Loan(Ref<Buffer> lent, Device device) : buffer(std::move(lent)), device(device) {
    ++buffer->loans;
    claim(*buffer, device);
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    finish_work(device);
    --buffer->loans;
  }

  Ref<Buffer> buffer;
  Device device;
};

struct Borrowing {
  Borrowing(std::shared_ptr<void> owner, Device device) : owner(std::move(owner)), device(device) {}
  Borrowing(const Borrowing&) = delete;
  Borrowing& operator=(const Borrowing&) = delete;
  ~Borrowing() { finish_work(device); }

  std::shared_ptr<void> owner;
  Device device;
};

}  // namespace

SharedMemory lend(array& a, Device device) {
  a.eval();
  const Node& node = *a.node();
  if (node.buffer->loans > 0) {
    if (holder(*node.buffer) != device) {  // One buffer cannot be writable in two places.
      array snapshot = row_major_copy(a, device);
      return lend(snapshot, device);
    }
  } else {
    const bool shared = node.refs > 1 || !node.buffer.unique() || !is_dense(node);
    const array own = shared ? row_major_copy(a, device) : a;
    own.eval();
    // A new leaf, since other nodes may assume that their value never changes.
    const Node& value = *own.node();
    a = make_leaf(value.shape, value.dtype, value.buffer, value.offset, value.strides);
  }
  const Node& lent = *a.node();
  std::byte* memory = fetch(*lent.buffer, device);
  backend(device).synchronize();
  return {memory + lent.offset * static_cast<int64_t>(a.itemsize()),
          lent.dtype,
          lent.shape,
          is_row_major(lent.shape, lent.strides) ? row_major_strides(lent.shape) : lent.strides,
          device,
          std::make_shared<Loan>(lent.buffer, device),
          lent.buffer->writable};
}

array borrow(const SharedMemory& memory) {
  backend(memory.device);
  if (checked_size("borrow", memory.shape, memory.dtype) == 0) {
    return array::from_host(nullptr, memory.dtype, memory.shape, memory.dtype);
  }
  const auto itemsize = static_cast<int64_t>(size_of(memory.dtype));
  if (memory.strides.size() != memory.shape.size()) {
    fail("borrow", "Strides {} do not match shape {}.", to_string(memory.strides),
         to_string(memory.shape));
  }
  if (reinterpret_cast<uintptr_t>(memory.data) % itemsize != 0) {
    fail("borrow", "Address {} is not aligned for {}.", memory.data, to_string(memory.dtype));
  }
  const auto [first, last] = offset_range(memory.shape, memory.strides);
  auto buffer = Ref<Buffer>::make((last - first + 1) * itemsize);
  place(*buffer, memory.device,
        {static_cast<std::byte*>(memory.data) + first * itemsize, buffer->bytes, nullptr});
  buffer->loans = 1;
  buffer->writable = memory.writable;
  buffer->lender = std::make_shared<Borrowing>(memory.owner, memory.device);
  return make_leaf(memory.shape, memory.dtype, std::move(buffer), -first, memory.strides);
}

Device location(const array& a) {
  a.eval();
  return holder(*a.node()->buffer);
}

}  // namespace wootz
