// What folds and scans need of a vector, with a stand-in of one lane where there is none.
#if defined(WOOTZ_CPU_FOLD_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WOOTZ_CPU_FOLD_LANES_INL_H
#undef WOOTZ_CPU_FOLD_LANES_INL_H
#else
#define WOOTZ_CPU_FOLD_LANES_INL_H
#endif

#include "cpu/fold_types.h"
#include "cpu/vocabulary-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

template <Op op, class T>
struct OneLane {
  using V = T;
  static constexpr size_t kWidth = 1;

  static HWY_INLINE T get(const T* from) { return *from; }
  static HWY_INLINE void put(T value, T* to) { *to = value; }
  static HWY_INLINE T combine(T a, T b) { return scalar::apply<FoldFormula<op>>(a, b); }
  static HWY_INLINE bool is_nan(T x) { return scalar::apply<scalar::IsNan>(x); }

  /// A bit for each lane that is `extreme` or NaN.
  static HWY_INLINE uint64_t matches(T x, T extreme) {
    return scalar::apply<scalar::Equal>(x, extreme) || is_nan(x);
  }

  /// Where `x` is beyond the extreme, or the first NaN, it and its line take over.
  using Lines = Bits<T>;
  static HWY_INLINE Lines no_lines() { return 0; }
  static HWY_INLINE void challenge(T& extreme, Lines& lines, T x, size_t line) {
    using Beyond = If<op == Op::Minimum, scalar::Less, scalar::Greater>;
    if (!scalar::apply<Beyond>(x, extreme) && (!is_nan(x) || is_nan(extreme))) return;
    extreme = x;
    lines = line;
  }
};

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <Op op, class T>
using FoldLanes = OneLane<op, T>;

#else

template <Op op, class T>
struct ManyLanes {
  using V = hn::Vec<Tag<T>>;
  using M = hn::Mask<Tag<T>>;
  static constexpr size_t kWidth = kLanes<T>;

  static HWY_INLINE V get(const T* from) { return hn::LoadU(Tag<T>(), from); }
  static HWY_INLINE void put(V lanes, T* to) { hn::StoreU(lanes, Tag<T>(), to); }
  static HWY_INLINE M first(size_t count) { return hn::FirstN(Tag<T>(), count); }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (kIsExtreme<op>) {
      // The instruction keeps a NaN in `b`, but not one in `a`.
      const V extreme = op == Op::Minimum ? hn::Min(a, b) : hn::Max(a, b);
      return kIsFloat<T> ? hn::IfThenElse(hn::Eq(a, a), extreme, a) : extreme;
    } else {
      return If<op == Op::Add, Add, Multiply>::apply(Vec<T>(a), Vec<T>(b)).raw;
    }
  }

  /// Of the two zeros, only -0.0 changes no sum.
  static HWY_INLINE V neutral() {
    return hn::Set(Tag<T>(), op == Op::Add ? T(-0.0) : scalar::identity<FoldFormula<op>, T>());
  }

  /// Combines neighbouring lanes: those of `a` into the lower half, and of `b` into the upper.
  static HWY_INLINE V halve(V a, V b) {
    return combine(hn::ConcatEven(Tag<T>(), b, a), hn::ConcatOdd(Tag<T>(), b, a));
  }

  static HWY_INLINE uint64_t matches(V x, T extreme) {
    Mask<T> found = Vec<T>(x) == extreme;
    if constexpr (kIsFloat<T>) found = found || Vec<T>(x) != x;
    uint64_t bits = 0;
    hn::StoreMaskBits(Tag<T>(), found.raw, reinterpret_cast<uint8_t*>(&bits));
    return bits;
  }

  using Lines = hn::Vec<Tag<Bits<T>>>;
  static HWY_INLINE Lines no_lines() { return hn::Zero(Tag<Bits<T>>()); }
  static HWY_INLINE void challenge(V& extreme, Lines& lines, V x, Lines own) {
    const Vec<T> old = extreme;
    Mask<T> wins = !(op == Op::Minimum ? old <= x : old >= x);
    if constexpr (kIsFloat<T>) wins = wins && old == old;
    extreme = hn::IfThenElse(wins.raw, x, extreme);
    lines = hn::IfThenElse(hn::RebindMask(Tag<Bits<T>>(), wins.raw), own, lines);
  }
  static HWY_INLINE void challenge(V& extreme, Lines& lines, V x, size_t line) {
    challenge(extreme, lines, x, hn::Set(Tag<Bits<T>>(), line));
  }

  /// Each lane's place in its group of `lanes`, a power of two.
  static HWY_INLINE Lines places(size_t lanes) {
    const Tag<Bits<T>> d;
    return hn::And(hn::Iota(d, 0), hn::Set(d, lanes - 1));
  }

  /// Extremes, and where they were. Of two neighbouring lanes, the earlier keeps a tie.
  struct Placed {
    V extremes;
    Lines places;
  };
  static HWY_INLINE void put(Placed best, T* extremes, uint32_t* places) {
    put(best.extremes, extremes);
    Bits<T> found[kWidth];
    hn::StoreU(best.places, Tag<Bits<T>>(), found);
    std::copy_n(found, kWidth, places);
  }
  static HWY_INLINE Placed halve(Placed a, Placed b) {
    const Tag<T> d;
    const Tag<Bits<T>> bits;
    Placed even{hn::ConcatEven(d, b.extremes, a.extremes),
                hn::ConcatEven(bits, b.places, a.places)};
    challenge(even.extremes, even.places, hn::ConcatOdd(d, b.extremes, a.extremes),
              hn::ConcatOdd(bits, b.places, a.places));
    return even;
  }

  /// Gives each of several short rows in a vector a power of two of lanes, the spare ones neutral.
  struct Spread {
    using Index = hwy::MakeSigned<T>;

    explicit Spread(size_t length) : lanes(std::bit_ceil(length)) {
      if (sizeof(T) < 4 && lanes != length) lanes = kWidth;  // They have no general shuffle.
      if (lanes >= kWidth) return;
      const int shift = std::countr_zero(lanes);
      values = (kWidth >> shift) * length;
      for (size_t i = 0; i < kWidth; ++i) {
        const size_t column = i & (lanes - 1);
        sources[i] = (i >> shift) * length + std::min(column, length - 1);
        spare[i] = column >= length ? 1 : 0;
      }
    }

    HWY_INLINE V operator()(V rows) const {
      if constexpr (sizeof(T) >= 4) {
        rows = hn::TableLookupLanes(rows, hn::SetTableIndices(Tag<T>(), sources));
        return hn::IfThenElse((load<T>(spare) == 0).raw, rows, neutral());
      }
      return rows;
    }

    size_t lanes;       ///< For each row. From a whole vector up, it is of no use.
    size_t values = 0;  ///< Those that it takes from a vector.
    Index sources[kWidth];
    T spare[kWidth];
  };
};

template <Op op, class T>
using FoldLanes = If<kIs<T, complex64_t, bool>, OneLane<op, T>, ManyLanes<op, T>>;

#endif

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
