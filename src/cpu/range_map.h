#pragma once

#include "cpu/interpreter.h"
#include "cpu/sweep.h"

namespace wootz::cpu {

/// A map that is part of another stage, which runs it a range at a time: as a sweep if it has one,
/// and otherwise in tiles.
class RangeMap {
 public:
  RangeMap(const Loop& loop, const Program& program, bool prefetch = false) {
    if (const LinkSet* set = Sweep::links_of(loop, program)) {
      sweep_.emplace(loop, program, *set, prefetch);
    } else {
      tiles_.emplace(loop, program);
    }
  }

  /// Ranges start and end at multiples of this.
  int64_t block() const { return tiles_ ? tiles_->tiles.tiling.block : 1; }

  /// For each element, in Traffic's units.
  int64_t cost() const {
    if (!tiles_) return sweep_ ? sweep_->cost() : 0;
    return tiles_->chain ? tiles_->chain->cost()
                         : std::ssize(tiles_->tiles.steps) * Traffic::kLoopCost;
  }

  /// One thread's state. Its methods are those of an Interpreter.
  class Runner {
   public:
    Runner(const RangeMap& map, Traffic* traffic) {
      if (map.sweep_) sweep_.emplace(*map.sweep_, traffic);
      if (map.tiles_) tiles_.emplace(*map.tiles_, traffic);
    }

    void set_input(size_t input, std::byte* data) {
      visit([&](auto& runner) { runner.set_input(input, data); });
    }
    void set_output(size_t output, std::byte* data) {
      visit([&](auto& runner) { runner.set_output(output, data); });
    }
    void store_range(int64_t begin, int64_t end) {
      visit([&](auto& runner) { runner.store_range(begin, end); });
    }

   private:
    template <class F>
    void visit(F f) {
      if (sweep_) f(*sweep_);
      if (tiles_) f(*tiles_);
    }

    std::optional<Sweep::Runner> sweep_;
    std::optional<Interpreter> tiles_;
  };

 private:
  std::optional<Sweep> sweep_;
  std::optional<Executable> tiles_;
};

}  // namespace wootz::cpu
