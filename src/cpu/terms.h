#pragma once

#include "cpu/folds.h"
#include "cpu/interpreter.h"

namespace wootz::cpu {

/// A row is folded in segments of this length, and then so are the segments' results.
inline constexpr int64_t kRowSegment = 2048;

/// The values that a reduction folds: its program's result, in row-major order.
class Terms {
 public:
  /// The most that are read at once.
  static constexpr int64_t kBatch = 8192;

  /// `unit` is a Loop's. Reads touch no input outside the units that they lie in.
  Terms(const Shape& shape, std::span<const Operand> inputs, const Program& program, Op op,
        int64_t unit = 0);
  /// Values that are in memory already.
  Terms(std::byte* data, Dtype dtype) : output_{.dtype = dtype}, data_(data) {}

  /// For the extreme of widened integers, this is the narrow dtype.
  Dtype dtype() const { return output_.dtype; }
  /// Null if the terms are one dense input, and so any number may be read at once.
  const Executable* executable() const { return executable_ ? &*executable_ : nullptr; }

  /// One thread's access to the terms.
  class Reader {
   public:
    explicit Reader(const Terms& terms, Lookahead* lookahead = nullptr);

    void set_input(size_t input, std::byte* data);

    /// `count` dense terms, which last until the next call.
    const std::byte* read(int64_t first, int64_t count);

   private:
    const Terms& terms_;
    const int64_t size_;
    std::optional<Interpreter> interpreter_;
    Memory batch_;
    std::byte* data_;
  };

 private:
  Operand output_;
  std::byte* data_ = nullptr;
  std::optional<Program> narrowed_;
  std::optional<Executable> executable_;
};

/// Folds segments [first, last) of rows of `length` terms, counted through all rows, to `out`.
/// With `where`, each row must be one segment, and also gives the position of its extreme.
void fold_row_segments(const Folds& folds, Terms::Reader& terms, size_t size, int64_t length,
                       int64_t first, int64_t last, std::byte* out, uint32_t* where = nullptr);

}  // namespace wootz::cpu
