// The loop that turns a formula into a Kernel.
#if defined(WOOTZ_CPU_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_LOOPS_INL_H
#undef WOOTZ_CPU_LOOPS_INL_H
#else
#define WOOTZ_CPU_LOOPS_INL_H
#endif

#include "cpu/kernel_table.h"
#include "cpu/tail.h"
#include "cpu/vocabulary-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

/// These ops take 8- and 16-bit integers in lanes of their own width. Others widen them to 32 bits.
template <class Formula>
inline constexpr bool kAnyWidth =
    kIs<Formula, Add, Subtract, Maximum, Minimum, Equal, NotEqual, Less, LessEqual, Greater,
        GreaterEqual, LogicalAnd, LogicalOr, LogicalXor, LogicalNot, BitwiseAnd, BitwiseOr,
        BitwiseXor, BitwiseInvert, Negative, Abs>;

template <class Formula, class T>
using LaneOf = If<kAnyWidth<Formula>, Narrow<T>, Wide<T>>;

/// How many elements a kernel takes in each turn of its loop. Plain ops are unrolled to save the
/// loop's own instructions, and long chains of float32 arithmetic so that two overlap.
template <class Formula, class T>
constexpr size_t block_size() {
  constexpr size_t kWidth = kLanes<LaneOf<Formula, T>>;
  if (kWidth == 1 || kIs<T, complex64_t>) return kWidth;
  if (kAnyWidth<Formula> || kIs<Formula, Multiply, Square>)
    return kSplatBytes / sizeof(LaneOf<Formula, T>);
  return kIs<Wide<T>, float> && kIs<Formula, Exp, Log1p, LogAddExp, Sigmoid> ? 2 * kWidth : kWidth;
}

/// One argument of a kernel, read a block at a time.
template <class Lane, class T, size_t block>
class Reader {
 public:
  HWY_INLINE Reader(const void* const* args, unsigned uniform, int index)
      : data_(static_cast<const T*>(args[index])), step_((uniform >> index & 1) != 0 ? 0 : block) {}

  HWY_INLINE const T* data() const { return data_; }
  HWY_INLINE auto at(size_t i) const { return load<Lane>(data_ + i); }
  HWY_INLINE void advance() { data_ += step_; }

 private:
  const T* data_;
  size_t step_;
};

/// A divisor that is the same in every lane.
template <class T>
struct SharedDivisor {
  HWY_INLINE const Divisor<T>& at(size_t /*i*/) const { return divisor; }
  HWY_INLINE void advance() {}
  Divisor<T> divisor;
};

/// Gives NaNs the clear low bits that a store of bfloat16 needs.
struct QuietNans {
  template <class V>
  static V apply(V a) {
    return select(isnan(a), copysign(V(NAN), a), a);
  }
};

/// Both results of a division.
struct Divmod {
  template <class V, class D>
  static auto apply(V a, D b) {
    return divmod(a, b);
  }
};

template <class Formula, class Lane, size_t block, class Out, class... Readers>
HWY_FLATTEN void map_blocks(Out* out, const void* const* args, size_t count, Readers... readers) {
  [[maybe_unused]] Out* second = nullptr;
  if constexpr (kIs<Formula, Divmod>) second = static_cast<Out*>(const_cast<void*>(args[2]));
  for (size_t i = 0; i + block <= count; i += block, (readers.advance(), ...)) {
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    if constexpr (block > kLanes<Lane> && kIs<Out, bfloat16_t>) {
#pragma GCC unroll 4
      for (size_t j = 0; j < block; j += 2 * kLanes<Lane>) {
        store_alternate(Formula::apply(load_alternate<false>(readers.data() + j)...),
                        Formula::apply(load_alternate<true>(readers.data() + j)...), out + i + j);
      }
      continue;
    }
#endif
    const auto first = Formula::apply(readers.at(0)...);
    if constexpr (kIs<Formula, Divmod>) {
      store(first.quotient, out + i);
      store(first.remainder, second + i);
    } else if constexpr (block == 2 * kLanes<Lane>) {  // No store between the two chains.
      store(Formula::apply(readers.at(kLanes<Lane>)...), out + i + kLanes<Lane>);
      store(first, out + i);
    } else {
      store(first, out + i);
#pragma GCC unroll 8
      for (size_t j = kLanes<Lane>; j < block; j += kLanes<Lane>) {
        store(Formula::apply(readers.at(j)...), out + i + j);
      }
    }
  }
}

template <class Formula, class T, class Out, int arity>
HWY_FLATTEN void kernel(void* result, const void* const* args, unsigned uniform, size_t count) {
  using Lane = LaneOf<Formula, T>;
  constexpr size_t kBlock = block_size<Formula, T>();
  using Argument = Reader<Lane, T, kBlock>;
  auto* out = static_cast<Out*>(result);
  const Argument a(args, uniform, 0);
  if constexpr (arity == 1) {
    map_blocks<Formula, Lane, kBlock>(out, args, count, a);
  } else if constexpr (kIs<Formula, FloorDivide, Remainder, Divmod> && kIs<T, int64_t, uint64_t>) {
    if ((uniform & 2) != 0) {
      const SharedDivisor<T> b{*static_cast<const T*>(args[1])};
      map_blocks<Formula, Lane, kBlock>(out, args, count, a, b);
    } else {
      map_blocks<Formula, Lane, kBlock>(out, args, count, a, Argument(args, uniform, 1));
    }
  } else {
    map_blocks<Formula, Lane, kBlock>(out, args, count, a, Argument(args, uniform, 1));
  }
  if (count % kBlock == 0) return;
  constexpr bool kTwoResults = kIs<Formula, Divmod>;
  constexpr KernelShape kShape{kBlock,
                               sizeof(Out),
                               {sizeof(T), arity > 1 ? sizeof(T) : 0, kTwoResults ? sizeof(T) : 0},
                               kTwoResults};
  finish_tail(kernel<Formula, T, Out, arity>, kShape, out, args, uniform, count);
}

/// Fills one op's row of a table, for each dtype that its rule computes in.
template <class Formula, TypeRule rule, int arity>
void add_kernels(KernelRow& row) {
  for (int i = 0; i < kDtypeCount; ++i) {
    visit_dtype(static_cast<Dtype>(i), [&]<class T>(std::type_identity<T>) {
      constexpr Dtype kResult = result_dtype(rule, dtype_of<T>());
      using Out = If<kResult == bool_, bool, If<kResult == float32, float, T>>;
      if constexpr (computes_in(rule, dtype_of<T>())) row[i] = kernel<Formula, T, Out, arity>;
    });
  }
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
