#pragma once

#include "cpu/chain.h"
#include "cpu/tiling.h"

namespace wootz::cpu {

/// A chain that runs along each line of a loop's last axis, where every input is dense or one
/// value. So a row's mean or a column's weight is read where it lies, and there are no tiles to set
/// up. A line's last block overlaps the one before, which is why the loop must be in ranges.
class Sweep {
 public:
  /// Null if the loop has no sweep.
  static const LinkSet* links_of(const Loop& loop, const Program& program);

  /// With `prefetch`, it asks for its dense inputs a little ahead.
  Sweep(const Loop& loop, const Program& program, const LinkSet& set, bool prefetch);

  int64_t cost() const { return chain_.cost(); }

  /// One thread's addresses. Its methods are those of an Interpreter.
  class Runner {
   public:
    Runner(const Sweep& sweep, Traffic* traffic);
    Runner(const Runner&) = delete;

    void set_input(size_t input, std::byte* data) { streams_[input].data = data; }
    void set_output(size_t output, std::byte* data) {
      set_input(sweep_.loop_.inputs.size() + output, data);
    }
    void store_range(int64_t begin, int64_t end);

   private:
    // An input, or after those an output.
    struct Stream {
      const Operand* operand;
      std::byte* data;
      std::byte* line;  // Where it is now.
      int64_t pitch;    // Bytes to the next line.
      int address;
      bool widens;    // If it is one value of a 16-bit float,
      float widened;  // which the chain reads from here.
    };

    void run_line(int64_t count);
    void run_padded(int64_t count);

    const Sweep& sweep_;
    Traffic* traffic_;
    SmallVector<Stream, 6> streams_;
    SmallVector<std::byte*, 24> addresses_;
    Memory spills_;
  };

 private:
  const Loop loop_;
  const Program& program_;
  const Chain chain_;
  SmallVector<uint64_t, 4> constants_;  // As the lanes hold them.
};

}  // namespace wootz::cpu
