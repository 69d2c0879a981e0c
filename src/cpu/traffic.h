#pragma once

#include <algorithm>

#include "cpu/moves.h"
#include "wootz/small_vector.h"

namespace wootz::cpu {

/// A row stage's reads of its next rows, and writes of its last ones. A little of each is done
/// after every piece of arithmetic, so that memory and the vector units are busy together.
class Traffic {
 public:
  /// The cost for each element of a loop that does one op. A link of a chain costs 1.
  static constexpr int64_t kLoopCost = 2;

  /// All the work on an element has this cost.
  Traffic(int64_t cost, size_t reads, size_t writes)
      : share_(kWhole / std::max<int64_t>(cost, 1)), reads_(reads), writes_(writes) {}

  /// Starts to fetch `count` elements into the cache, in place of what this stream fetched before.
  void read(size_t stream, std::byte* memory, int64_t count, int64_t size) {
    reads_[stream] = {memory, memory + count * size, size * share_};
  }

  /// Finishes this stream's write, and starts one that goes around the cache.
  void write(size_t stream, std::byte* memory, const std::byte* values, int64_t count,
             int64_t size) {
    write_to(writes_[stream], writes_[stream].end);
    writes_[stream] = {memory, memory + count * size, size * share_, values};
    __builtin_prefetch(memory + count * size);  // A part of a line goes through the cache.
  }

  /// Does the share of some work: its elements times their cost.
  void advance(int64_t work) {
    for (Stream& each : reads_) {
      const std::byte* stop = each.after(work);
      std::byte* line = each.next;
      for (; line < stop; line += 64) __builtin_prefetch(line, 0, 2);
      each.next = line;
    }
    for (Stream& each : writes_) write_to(each, each.after(work));
  }

  /// Finishes the writes, and makes them visible to other threads.
  void finish() {
    for (Stream& each : writes_) write_to(each, each.end);
    if (!writes_.empty()) moves_.end_streams();
  }

 private:
  static constexpr int64_t kWhole = 1 << 16;

  struct Stream {
    std::byte* after(int64_t work) const {
      const uintptr_t goal = reinterpret_cast<uintptr_t>(next) + work * rate / kWhole;
      return next +
             std::min<int64_t>(end - next, (goal | 63) + 1 - reinterpret_cast<uintptr_t>(next));
    }

    std::byte* next = nullptr;
    std::byte* end = nullptr;
    int64_t rate = 0;  // Bytes for kWhole of work.
    const std::byte* values = nullptr;
  };

  void write_to(Stream& stream, std::byte* stop) const {
    if (stop == stream.next) return;
    moves_.stream(stream.next, stream.values, stop - stream.next);
    stream.values += stop - stream.next;
    stream.next = stop;
  }

  const Moves& moves_ = moves();
  const int64_t share_;
  SmallVector<Stream, 2> reads_;
  SmallVector<Stream, 2> writes_;
};

}  // namespace wootz::cpu
