#pragma once

#include <optional>

#include "core/threads.h"
#include "cpu/chain.h"
#include "cpu/tile_program.h"

namespace wootz::cpu {

/// A program in both of its forms. Threads share it.
struct Executable {
  Executable(const Loop& loop, const Program& program);
  Executable(const Executable&) = delete;

  const TileProgram tiles;
  /// It runs a tile's whole blocks, and the steps run the rest.
  std::optional<Chain> chain;
  /// A bit for each result that the chain leaves in its register, since it streams to tiles that
  /// are not aligned.
  uint32_t staged = 0;
};

/// One thread's registers for a program.
class Interpreter {
 public:
  explicit Interpreter(const Executable& executable, Traffic* traffic = nullptr);

  /// Computes and stores items [first, last).
  void store(int64_t first, int64_t last);

  /// For a loop in ranges: where an operand's element at index 0 is, or would be.
  void set_input(size_t input, std::byte* data) { inputs_[input] = {data}; }
  void set_output(size_t output, std::byte* data) { outputs_[output] = data; }

  /// Computes and stores the row-major positions [begin, end), multiples of the tiling's `block`,
  /// to dense outputs.
  void store_range(int64_t begin, int64_t end);

 private:
  void locate_inputs();
  void load(int64_t row);
  void run_steps(int64_t count);
  void store_tile();

  struct Input {
    std::byte* data = nullptr;
    std::byte* origin = nullptr;        // Of the item.
    const std::byte* loaded = nullptr;  // What its register holds, so a broadcast is copied once,
    int64_t count = 0;                  // and how much of it.
  };

  const TileProgram& program_;
  const std::optional<Chain>& chain_;
  const uint32_t staged_;
  const Moves& moves_ = moves();
  Memory scratch_;
  SmallVector<std::byte*, 16> addresses_;
  SmallVector<Input, 4> inputs_;
  SmallVector<std::byte*, 2> outputs_;
  Traffic* traffic_;
  Tiling::Place place_;
};

/// Calls `body(worker, task)` for each task, on the pool. Each thread makes one Worker of `shared`.
template <class Worker, class Shared, class Body>
void for_each_task(const Shared& shared, int64_t tasks, Body&& body) {
  if (tasks == 1) {
    Worker worker(shared);
    return body(worker, 0);
  }
  struct alignas(64) Slot : std::optional<Worker> {
    Slot() {}  // NOLINT(modernize-use-equals-default): must not zero the storage
  };
  std::vector<Slot> slots(thread_count());
  parallel_for(tasks, [&](int64_t task, int thread) {
    if (!slots[thread]) slots[thread].emplace(shared);
    body(*slots[thread], task);
  });
}

}  // namespace wootz::cpu
