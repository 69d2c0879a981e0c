#include "core/node.h"

#include "core/error.h"

namespace wootz {
namespace {

// Freed nodes, linked through their first word. It has no destructor, so that nodes can be freed
// while their thread ends; `Drain` empties and closes it.
struct FreeList {
  void* first = nullptr;
  int room = 0;
};
thread_local constinit FreeList free_nodes;

struct Drain {
#ifndef __SANITIZE_ADDRESS__
  Drain() { free_nodes.room = 1024; }
#endif
  ~Drain() {
    free_nodes.room = 0;
    while (void* node = free_nodes.first) {
      free_nodes.first = *static_cast<void**>(node);
      ::operator delete(node);
    }
  }
};

// Drops a reference, and says whether it was the last.
bool drop(Node* node) {
  return node->refs.load(std::memory_order_acquire) == 1 ||
         node->refs.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

}  // namespace

void* Node::operator new(size_t bytes) {
  FreeList& list = free_nodes;
  if (list.first == nullptr) {
    thread_local const Drain drain;
    return ::operator new(bytes);
  }
  ++list.room;
  return std::exchange(list.first, *static_cast<void**>(list.first));
}

void Node::operator delete(void* node) {
  FreeList& list = free_nodes;
  if (list.room == 0) return ::operator delete(node);
  --list.room;
  *static_cast<void**>(node) = std::exchange(list.first, node);
}

Ref<Buffer> make_host_buffer(size_t bytes) {
  auto buffer = Ref<Buffer>::make(bytes);
  buffer->copies.push_back({Device::cpu, allocate_host(bytes), true});
  return buffer;
}

array make_leaf(const Shape& shape, Dtype dtype, Ref<Buffer> buffer, int64_t offset,
                Strides strides) {
  array leaf = make_array("array", Leaf(), shape, dtype, Stream());
  leaf.node()->buffer = std::move(buffer);
  leaf.node()->offset = offset;
  leaf.node()->strides = std::move(strides);
  return leaf;
}

array::array(const array& other) noexcept : node_(other.node_) {
  node_->refs.fetch_add(1, std::memory_order_relaxed);
}

// Iterative, since a graph can be deeper than the stack.
void array::release() noexcept {
  if (!drop(node_)) return;
  SmallVector<Node*, 16> dead;
  for (dead.push_back(node_); !dead.empty();) {
    Node* node = dead.back();
    dead.pop_back();
    for (array& input : node->inputs) {
      Node* source = std::exchange(input.node_, nullptr);
      if (drop(source)) dead.push_back(source);
    }
    delete node;
  }
}

Dtype array::dtype() const { return node_->dtype; }
const Shape& array::shape() const { return node_->shape; }
int64_t array::shape(int axis) const { return shape()[checked_axis("shape", axis, ndim())]; }
int64_t array::size() const { return node_->size; }

size_t array::count(const Shape& shape) { return checked_size("array", shape, uint8); }

const Shape& array::checked(const Shape& shape, size_t count) {
  if (array::count(shape) != count) {
    fail("array", "Shape {} does not hold {} values.", to_string(shape), count);
  }
  return shape;
}

}  // namespace wootz
