// The loop that turns a formula into a Kernel.
#if defined(WOOTZ_CPU_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_LOOPS_INL_H
#undef WOOTZ_CPU_LOOPS_INL_H
#else
#define WOOTZ_CPU_LOOPS_INL_H
#endif

#include <utility>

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

/// One argument of a kernel, read a vector at a time.
template <class Lane, class T>
class Reader {
 public:
  HWY_INLINE Reader(const void* const* args, unsigned uniform, int index)
      : data_(static_cast<const T*>(args[index])),
        step_((uniform >> index & 1) != 0 ? 0 : kLanes<Lane>) {}

  HWY_INLINE const T* advance() { return std::exchange(data_, data_ + step_); }
  HWY_INLINE auto next() { return load<Lane>(advance()); }

 private:
  const T* data_;
  size_t step_;
};

/// A divisor that is the same in every lane.
template <class T>
struct SharedDivisor {
  HWY_INLINE const Divisor<T>& next() const { return divisor; }
  Divisor<T> divisor;
};

/// Both results of a division.
struct Divmod {
  template <class V, class D>
  static auto apply(V a, D b) {
    return divmod(a, b);
  }
};

template <class Formula, class Lane, class Out, class... Readers>
HWY_INLINE void map_vectors(Out* out, const void* const* args, size_t count, Readers... readers) {
  [[maybe_unused]] Out* second = nullptr;
  if constexpr (kIs<Formula, Divmod>) second = static_cast<Out*>(const_cast<void*>(args[2]));
  for (size_t i = 0; i + kLanes<Lane> <= count; i += kLanes<Lane>) {
    const auto result = Formula::apply(readers.next()...);
    if constexpr (kIs<Formula, Divmod>) {
      store(result.quotient, out + i);
      store(result.remainder, second + i);
    } else {
      store(result, out + i);
    }
  }
}

template <class Formula, class T, class Out, int arity>
HWY_FLATTEN void kernel(void* result, const void* const* args, unsigned uniform, size_t count) {
  using Lane = LaneOf<Formula, T>;
  auto* out = static_cast<Out*>(result);
  const Reader<Lane, T> a(args, uniform, 0);
  if constexpr (arity == 1) {
    map_vectors<Formula, Lane>(out, args, count, a);
  } else if constexpr (kIs<Formula, FloorDivide, Remainder, Divmod> && kIs<T, int64_t, uint64_t>) {
    if ((uniform & 2) != 0) {
      const SharedDivisor<T> b{*static_cast<const T*>(args[1])};
      map_vectors<Formula, Lane>(out, args, count, a, b);
    } else {
      map_vectors<Formula, Lane>(out, args, count, a, Reader<Lane, T>(args, uniform, 1));
    }
  } else {
    map_vectors<Formula, Lane>(out, args, count, a, Reader<Lane, T>(args, uniform, 1));
  }
  if (count % kLanes<Lane> == 0) return;
  constexpr bool kTwoResults = kIs<Formula, Divmod>;
  constexpr KernelShape kShape{kLanes<Lane>,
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
