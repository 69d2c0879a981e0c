#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cuda/emitter.h"

namespace wootz::cuda {

/// The widest access that a thread can make.
inline constexpr int kVectorBytes = 16;
/// The least that memory moves.
inline constexpr int kSectorBytes = 32;

/// Whether indices up to `count` need 64 bits, with room for a block to run past the end.
constexpr bool needs_wide_index(int64_t count) { return count > INT32_MAX - (1 << 20); }

constexpr std::string_view index_name(bool wide) { return wide ? "int64_t" : "int32_t"; }

/// As in device/walk.cuh.
enum class Access : uint8_t { dense, row, uniform, repeated, strided, staged, position };

std::string_view access_name(Access access);

/// In a dry run, it is as if the buffer began at 0.
uint64_t address_of(const Operand& operand);

/// An operand, as a kernel sees it.
struct View {
  explicit View(const Operand& operand);
  /// One whose value is its element offset, from `start`.
  static View positions(int64_t start, const Strides& strides);

  std::string_view type;
  int size;  ///< Of an element, in bytes.
  uint64_t address;
  Strides strides;
  Access access = Access::strided;
};

/// The host's side of device/walk.cuh: it chooses how each operand is reached, and lays out the
/// kernel's first argument.
struct Walk {
  Walk(const Shape& shape, Words constants) : shape(shape), constants(std::move(constants)) {}
  /// Over the stage's inputs. The caller adds the outputs to `views`.
  Walk(const Stage& stage, const Program& program);

  int64_t size() const;
  /// Whether indices or offsets need 64 bits.
  bool wide() const;
  std::span<const View> outputs() const { return std::span(views).subspan(inputs); }
  /// The largest element that is read or written at every point, and the sum over such inputs.
  int largest_element() const;
  int input_bytes_per_point() const;

  /// Chooses each operand's access, for packs of `count` points. Returns whether every output can
  /// be stored as vectors.
  bool pack(int count);

  /// Declares its type as `Stage`.
  std::string declaration() const;
  Words argument() const;

  Shape shape;
  Words constants;
  SmallVector<View, 4> views;  ///< The inputs, and then the outputs.
  size_t inputs = 0;
  int lanes = 1;
  bool straddles = false;
};

}  // namespace wootz::cuda
