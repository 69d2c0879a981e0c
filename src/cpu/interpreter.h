#pragma once

#include <optional>

#include "cpu/threads.h"
#include "cpu/tile_program.h"

namespace wootz::cpu {

/// One thread's registers for a TileProgram.
class Interpreter {
 public:
  explicit Interpreter(const TileProgram& program);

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
  void run_steps();

  struct Input {
    std::byte* origin = nullptr;        // Of the item.
    const std::byte* loaded = nullptr;  // What its register holds, so a broadcast is copied once,
    int64_t count = 0;                  // and how much of it.
  };

  const TileProgram& program_;
  const Moves& moves_ = moves();
  Memory scratch_;
  SmallVector<std::byte*, 16> addresses_;
  SmallVector<Input, 4> inputs_;
  Tiling::Place place_;
};

/// Calls `body(interpreter, task)` for each task, on the pool.
template <class Body>
void interpret_in_parallel(const TileProgram& program, int64_t tasks, Body&& body) {
  if (tasks == 1) {
    Interpreter interpreter(program);
    return body(interpreter, 0);
  }
  struct alignas(64) Slot : std::optional<Interpreter> {};
  std::vector<Slot> slots(thread_count());
  parallel_for(tasks, [&](int64_t task, int thread) {
    if (!slots[thread]) slots[thread].emplace(program);
    body(*slots[thread], task);
  });
}

}  // namespace wootz::cpu
