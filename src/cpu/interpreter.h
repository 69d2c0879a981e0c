#pragma once

#include <optional>

#include "core/threads.h"
#include "cpu/chain.h"

namespace wootz::cpu {

/// One thread's registers for a TileProgram.
class Interpreter {
 public:
  Interpreter(const TileProgram& program, const Chain& chain);

  /// Computes and stores items [first, last).
  void store(int64_t first, int64_t last);

  /// Computes one item's first result, which is dense and valid until the next call.
  struct Tile {
    const std::byte* data;
    int64_t count;
  };
  Tile evaluate(int64_t item);

 private:
  void locate_inputs();
  void load(int64_t row);
  void run_steps(int64_t count);
  void store_tile();

  struct Input {
    std::byte* origin = nullptr;        // Of the item.
    const std::byte* loaded = nullptr;  // What its register holds, so a broadcast is copied once,
    int64_t count = 0;                  // and how much of it.
  };

  const TileProgram& program_;
  const Chain& chain_;
  std::vector<Link> links_ = chain_.links();
  const Moves& moves_ = moves();
  Memory scratch_;
  SmallVector<std::byte*, 16> addresses_;
  SmallVector<Input, 4> inputs_;
  Tiling::Place place_;
};

/// Calls `body(interpreter, task)` for each task, on the pool.
template <class Body>
void interpret_in_parallel(const TileProgram& program, int64_t tasks, Body&& body) {
  const Chain chain(program);
  if (tasks == 1) {
    Interpreter interpreter(program, chain);
    return body(interpreter, 0);
  }
  struct alignas(64) Slot : std::optional<Interpreter> {};
  std::vector<Slot> slots(thread_count());
  parallel_for(tasks, [&](int64_t task, int thread) {
    if (!slots[thread]) slots[thread].emplace(program, chain);
    body(*slots[thread], task);
  });
}

}  // namespace wootz::cpu
