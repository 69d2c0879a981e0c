#include "gil.h"

#include <unistd.h>

#include <atomic>

namespace wootz::python {
namespace {

struct Owner {
  std::shared_ptr<void> held;
  Owner* next = nullptr;
};

// The owners that wait for a thread with the GIL. It has no lock, so a fork cannot catch it held.
std::atomic<Owner*> abandoned = nullptr;

int drop_abandoned(void* /*unused*/) {
  Owner* owner = abandoned.exchange(nullptr);
  while (owner != nullptr) delete std::exchange(owner, owner->next);
  return 0;
}

void drop(Owner* owner) {
  if (Py_IsInitialized() == 0) return;
  if (PyGILState_Check() != 0) {
    delete owner;
    return;
  }
  Owner* head = abandoned.load();
  do {
    owner->next = head;
  } while (!abandoned.compare_exchange_weak(head, owner));
  if (head == nullptr) Py_AddPendingCall(drop_abandoned, nullptr);
}

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // At shutdown, Python before 3.14 ends a daemon thread here by unwinding its stack, which
    // would abort the process from a destructor. Later versions park the thread, as this does.
    while (true) pause();
  }
  if (abandoned.load(std::memory_order_relaxed) != nullptr) drop_abandoned(nullptr);
}

std::shared_ptr<void> dropped_with_gil(std::shared_ptr<void> owner) {
  return std::shared_ptr<Owner>(new Owner{std::move(owner)}, drop);
}

}  // namespace wootz::python
