#pragma once

#include "cpu/folds.h"
#include "cpu/range_map.h"

namespace wootz::cpu {

/// The values that a reduction folds: its program's result, in row-major order.
class Terms {
 public:
  /// The most that are read at once.
  static constexpr int64_t kBatch = 8192;

  /// `length` is that of the rows that are folded, or 0 for columns. With `by_rows`, a read touches
  /// no input outside the rows that it lies in.
  Terms(const Shape& shape, std::span<const Operand> inputs, const Program& program, Reduce reduce,
        int64_t length, bool by_rows = false);
  /// The partial results of a fold of `below`.
  Terms(const Terms& below, std::byte* data, int64_t length);

  const Folds& folds() const { return folds_; }
  /// A row is folded in segments of this length, and then so are the segments' results.
  int64_t segment() const { return segment_; }
  /// For the extreme of widened integers, this is the narrow dtype.
  Dtype dtype() const { return output_.dtype; }
  /// Null if the terms are one dense input, and so any number may be read at once.
  const RangeMap* map() const { return map_ ? &*map_ : nullptr; }

  /// One thread's access to the terms.
  class Reader {
   public:
    explicit Reader(const Terms& terms, Traffic* traffic = nullptr);

    void set_input(size_t input, std::byte* data);

    /// `count` dense terms, which last until the next call.
    const std::byte* read(int64_t first, int64_t count);

    /// Folds segments [first, last), counted through all rows, to `out`. With `where`, each row
    /// must be one segment, and also gives the position of its extreme.
    void fold_rows(int64_t first, int64_t last, std::byte* out, uint32_t* where = nullptr);

   private:
    const Terms& terms_;
    const int64_t size_;
    std::optional<RangeMap::Runner> map_;
    Memory batch_;
    std::byte* data_;
    std::byte* centres_;
  };

 private:
  Operand output_;
  Folds folds_;
  int64_t length_;
  int64_t segment_ = kBatch;
  int64_t count_ = 0;  // Of all the terms, if they are computed.
  std::byte* data_ = nullptr;
  // Norms and variances sum squares, of values or of their distances from one value for each row.
  // The fold computes those as it reads.
  enum class Squares : uint8_t { none, plain, centred } squares_ = Squares::none;
  std::byte* centres_ = nullptr;
  std::optional<Program> narrowed_;
  std::optional<RangeMap> map_;
};

}  // namespace wootz::cpu
