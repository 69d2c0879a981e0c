#pragma once

#include <climits>
#include <span>
#include <vector>

#include "core/node.h"

namespace wootz::plan {

/// Whether a node's value can be an argument of a kernel instead of memory to read.
inline bool is_immediate(const Node& node) {
  return node.as<Constant>() != nullptr && (node.size == 1 || !node.buffer);
}

/// The pending nodes behind some outputs, divided into units: groups of maps that fuse, and single
/// other nodes. Every step is linear in the graph.
///
/// A node's depth is the most stage boundaries on any path from it to an output. Connected maps of
/// one depth form a group, so each map runs as late as it can, and no path can leave a group and
/// come back to it. A group that reads many other stages' results is cut into several units, so
/// that a long sum of such terms does not need them all in memory at once.
class Graph {
 public:
  struct Entry {
    Node* node;
    bool pending;
    bool map = false;        ///< Pending, and a Map.
    bool held = false;       ///< An output, or referred to from outside the graph.
    bool exported = false;   ///< Held, or read by another unit.
    bool row_major = false;  ///< A reader needs it in row-major order.
    bool prologue = false;   ///< Its one reader can compute it in passing.
    /// A cast under a broadcast, or a cheap map that several stages read: each reader computes it.
    bool inlined = false;
    bool fusible = true;  ///< Every reader could compute it in passing.
    bool visited = false;
    int uses = 0;  ///< Reads by pending nodes.
    int depth = 0;
    int least_depth = INT_MAX;  ///< The depth that its latest reader would give it.
    int reader = -1;  ///< The last map that could share a pass with another of its readers.

    int group = -1;     ///< An entry of the same group, on the way to its first.
    int open = -1;      ///< In a group's first entry: its latest unit.
    int previous = -1;  ///< In a unit's first entry: the group's unit before it,
    int feeds = 0;      ///< and how many results of other stages it reads.
    int fed = -1;       ///< The latest unit that counted it among those.

    int unit = -1;     ///< The unit's first entry.
    int next = -1;     ///< The unit's next entry, in dependency order.
    int last = -1;     ///< In a unit's first entry: its last one.
    int exports = 0;   ///< In a unit's first entry: how many of its entries are exported.
    int program = -1;  ///< The latest program that has its value,
    int value = 0;     ///< and as which instruction.
  };

  /// Call with the graph lock held, and `clear` before it is released.
  void build(std::span<const array> outputs);
  void clear();

  /// Immediates have no entry.
  Entry& operator[](const Node& node) { return entries_[node.slot]; }
  Entry& operator[](int slot) { return entries_[slot]; }
  std::span<Entry> entries() { return entries_; }

  /// The first entry of each unit, after those of the units that it reads.
  const std::vector<int>& schedule() const { return schedule_; }

  /// Whether the unit of this pending node leaves its work to the one stage that reads it.
  bool deferred(const Entry& entry) const {
    const Entry& first = entries_[entry.unit];
    return first.exports == 1 && entries_[first.last].prologue;
  }

 private:
  void collect(Node* output);
  void measure();
  void group();
  void link();
  void order(int unit);
  int find(int slot);
  int choose_unit(int slot);

  struct Frame {
    Node* node;
    size_t input;
  };
  std::vector<Entry> entries_;  // Each after its inputs.
  std::vector<int> schedule_;
  std::vector<Frame> stack_;
};

}  // namespace wootz::plan
