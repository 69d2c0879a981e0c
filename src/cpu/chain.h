#pragma once

#include "cpu/links.h"
#include "cpu/traffic.h"
#include "plan/stage.h"

namespace wootz::cpu {

/// A program as links, which give the same bits as its kernels. Threads share it.
///
/// It is run with a list of addresses. A load or a constant has that of its instruction, and for
/// one value of a 16-bit float that must hold a float32. Dense outputs and spills follow.
class Chain {
 public:
  /// Null unless all of the program has links, and its results are floats.
  static const LinkSet* links_of(const Program& program);

  struct Layout {
    uint32_t uniform = 0;         ///< A bit for each input that is one value,
    uint32_t prefetched = 0;      ///< for each that is fetched ahead,
    uint32_t streamed = 0;        ///< and for each output that goes around the cache.
    SmallVector<int, 4> outputs;  ///< The address of each.
    int first_spill = 0;          ///< That of a block for each value that leaves the accumulator.
  };

  /// Whether the links can read inputs that lie so.
  static bool takes(const Program& program, const Layout& layout);

  Chain(const Program& program, const LinkSet& set, const Layout& layout);

  /// Runs `count` elements, at least a block. Unless the blocks are whole, the last overlaps the
  /// one before, so no output may be an input then.
  void run(std::byte* const* addresses, int64_t count, Traffic* traffic) const {
    constexpr int64_t kPiece = 512;  // The elements between two turns of the traffic.
    int64_t done = 0;
    if (traffic != nullptr) {
      for (; count - done >= 2 * kPiece; done += kPiece) {
        traffic->advance(kPiece * cost_);
        set_.run(links_.data(), addresses, done, done + kPiece);
      }
      traffic->advance((count - done) * cost_);
    }
    set_.run(links_.data(), addresses, done, count);
  }

  int64_t block() const { return static_cast<int64_t>(set_.block); }
  /// For each element, in Traffic's units.
  int64_t cost() const { return cost_; }
  int spills() const { return spills_; }
  static constexpr size_t kBlockBytes = 512;

 private:
  class Linker;

  const LinkSet& set_;
  SmallVector<Link, 8> links_;
  int64_t cost_ = 0;
  int spills_ = 0;
};

}  // namespace wootz::cpu
