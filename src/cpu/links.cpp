#include "cpu/links.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/links.cpp"
#include <hwy/foreach_target.h>

#include "cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

LinkSet make_links(Dtype /*dtype*/) { return {}; }

#else

struct RoundToFloat16 {
  static HWY_INLINE Vec<float> apply(Vec<float> a) {
    return hn::PromoteTo(Tag<float>(),
                         hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag<float> >(), a.raw));
  }
};

struct RoundToBfloat16 {
  static HWY_INLINE Vec<float> apply(Vec<float> a) {
    return as<float>(bfloat16_rounded(a) & ~0xffff);
  }
};

// Eight vectors are as many as the calling conventions pass in registers. Each link ends in a
// call of the next, which compiles to a jump.
template <class T, class Indices = std::make_index_sequence<8> >
struct Links;

template <class T, size_t... j>
struct Links<T, std::index_sequence<j...> > {
  template <size_t>
  using Part = hn::Vec<Tag<T> >;
  // Where a chain is. It fits in two registers.
  struct Place {
    std::byte* const* addresses;
    size_t element;
  };
  using Code = void (*)(const Link*, Place, Part<j>...);
  static constexpr size_t kPrefetchBytes = 2048;
  static constexpr size_t kBlock = sizeof...(j) * kLanes<T>;

  template <class U = T>
  static HWY_INLINE U* locate(const Link::Operand& operand, Place at) {
    return reinterpret_cast<U*>(at.addresses[operand.address]) + (at.element & operand.moves);
  }
  template <bool uniform>
  static HWY_INLINE Vec<T> part(const T* block, size_t index) {
    return uniform ? Vec<T>(*block) : load<T>(block + index * kLanes<T>);
  }
  static HWY_INLINE Code code(const Link* link) { return reinterpret_cast<Code>(link->code); }

  static HWY_INLINE void begin(const Link* link, Place at, Part<j>&... a) {
    if (link->source.address < 0) return;
    const T* x = locate(link->source, at);
    ((a = part<false>(x, j).raw), ...);
  }
  static HWY_INLINE void finish(const Link* link, Place at, Part<j>... a) {
    if (link->sink.address >= 0) {
      T* out = locate(link->sink, at);
      (hn::StoreU(a, Tag<T>(), out + j * kLanes<T>), ...);
    }
    code(link + 1)(link + 1, at, a...);
  }

  template <bool uniform>
  static void load_link(const Link* link, Place at, Part<j>... /*old*/) {
    const T* x = locate(link->operand, at);
    finish(link, at, part<uniform>(x, j).raw...);
  }

  template <class Half>
  static void load_half(const Link* link, Place at, Part<j>... /*old*/) {
    const Half* x = locate<Half>(link->operand, at);
    finish(link, at, load<T>(x + j * kLanes<T>).raw...);
  }

  template <class Half>
  static void store_half(const Link* link, Place at, Part<j>... a) {
    Half* out = locate<Half>(link->operand, at);
    begin(link, at, a...);
    (store(Vec<T>(a), out + j * kLanes<T>), ...);
    finish(link, at, a...);
  }

  static void load_pairs(const Link* link, Place at, Part<j>... /*old*/) {
    const bfloat16_t* x = locate<bfloat16_t>(link->operand, at);
    finish(link, at, load_alternate<j % 2 == 1>(x + j / 2 * 2 * kLanes<T>).raw...);
  }

  static void store_pairs(const Link* link, Place at, Part<j>... a) {
    bfloat16_t* out = locate<bfloat16_t>(link->operand, at);
    begin(link, at, a...);
    const Vec<T> parts[] = {a...};
    ((j % 2 == 0 ? store_alternate(parts[j], parts[j | 1], out + j * kLanes<T>) : void()), ...);
    finish(link, at, a...);
  }

  template <class Formula>
  static HWY_FLATTEN void unary(const Link* link, Place at, Part<j>... a) {
    begin(link, at, a...);
    finish(link, at, Formula::apply(Vec<T>(a)).raw...);
  }

  template <class Formula>
  struct Arithmetic {
    static HWY_INLINE Vec<T> apply(const Link* /*link*/, Place /*at*/, size_t /*index*/, Vec<T> x,
                                   Vec<T> y) {
      return Formula::apply(x, y);
    }
  };

  template <class Test, bool uniform>
  struct Choice {
    static HWY_INLINE Vec<T> apply(const Link* link, Place at, size_t index, Vec<T> x, Vec<T> y) {
      if constexpr (kIs<Test, bool>) {
        const bool* bools = locate<bool>(link->tested[0], at) + index * kLanes<T>;
        return select({hn::RebindMask(Tag<T>(), load_mask<Bits<T> >(bools).raw)}, x, y);
      } else {
        const Vec<T> first = part<false>(locate(link->tested[0], at), index);
        if constexpr (kIs<Test, IsNan, IsInf, IsFinite>) {
          return select(Test::apply(first), x, y);
        } else {
          const Vec<T> last = part<uniform>(locate(link->tested[1], at), index);
          return select(Test::apply(first, last), x, y);
        }
      }
    }
  };

  template <class Work, bool second, Link::Form form>
  static HWY_FLATTEN void binary(const Link* link, Place at, Part<j>... a) {
    const T* block = locate(link->operand, at);
    const auto apply = [&](size_t index, Vec<T> held) HWY_ATTR {
      Vec<T> x = part<form == Link::uniform>(block, index);
      if constexpr (form == Link::affine) x = fma<T>(x, link->scale, link->shift);
      return Work::apply(link, at, index, second ? x : held, second ? held : x).raw;
    };
    begin(link, at, a...);
    ((a = apply(j, a)), ...);
    finish(link, at, a...);
  }

  static void stream(const Link* link, Place at, Part<j>... a) {
    T* out = locate(link->operand, at);
    (hn::Stream(a, Tag<T>(), out + j * kLanes<T>), ...);
    finish(link, at, a...);
  }

  static void prefetch(const Link* link, Place at, Part<j>... a) {
    const T* ahead = locate(link->operand, at) + kPrefetchBytes / sizeof(T);
#pragma GCC unroll 8
    for (size_t i = 0; i < kBlock; i += 64 / sizeof(T)) __builtin_prefetch(ahead + i);
    code(link + 1)(link + 1, at, a...);
  }

  static void end(const Link* /*link*/, Place /*at*/, Part<j>... /*a*/) {}

  static void run(const Link* links, std::byte* const* addresses, uint32_t first, uint32_t last) {
    for (size_t element = first; element < last; element += kBlock) {
      code(links)(links, {addresses, std::min(element, last - kBlock)},
                  Part<j>(hn::Zero(Tag<T>()))...);
    }
  }

  static Link::Code erased(Code typed) { return reinterpret_cast<Link::Code>(typed); }

  template <class Work, bool second = true>
  static void add_binary(LinkSet::Binary& codes) {
    codes[second][Link::plain] = erased(binary<Work, second, Link::plain>);
    codes[second][Link::uniform] = erased(binary<Work, second, Link::uniform>);
    codes[second][Link::affine] = erased(binary<Work, second, Link::affine>);
    if constexpr (second) add_binary<Work, false>(codes);
  }

  template <class Formula>
  static void add(LinkSet& set, int op) {
    if constexpr (kIs<Formula, Abs, Negative, Sign, Square, Reciprocal, Sqrt, Rsqrt, Floor, Ceil,
                      Trunc, Rint, Exp, Log>) {
      set.unary[op] = erased(unary<Formula>);
    } else if constexpr (kIs<Formula, Add, Subtract, Multiply, Divide, Maximum, Minimum>) {
      add_binary<Arithmetic<Formula> >(set.binary[op]);
    } else if constexpr (kIs<Formula, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual>) {
      add_binary<Choice<Formula, false> >(set.select[op][0]);
      add_binary<Choice<Formula, true> >(set.select[op][1]);
    } else if constexpr (kIs<Formula, IsNan, IsInf, IsFinite>) {
      add_binary<Choice<Formula, false> >(set.select[op][0]);
    }
  }

  static LinkSet make() {
    LinkSet set{.block = kBlock,
                .run = run,
                .load = {erased(load_link<false>), erased(load_link<true>)},
                .stream = erased(stream),
                .prefetch = erased(prefetch),
                .end = erased(end)};
    add_binary<Choice<bool, false> >(set.select_by_bools);
    if constexpr (kIs<T, float>) {
      set.float16 = {erased(load_half<float16_t>), nullptr, erased(unary<RoundToFloat16>),
                     erased(store_half<float16_t>)};
      set.bfloat16 = {erased(load_half<bfloat16_t>), erased(unary<QuietNans>),
                      erased(unary<RoundToBfloat16>), erased(store_half<bfloat16_t>)};
      set.alternate = {erased(load_pairs), set.bfloat16.prepare, set.bfloat16.round,
                       erased(store_pairs)};
    }
#define WOOTZ_UNARY(Formula, name, rule, summary) add<Formula>(set, static_cast<int>(Op::Formula));
#define WOOTZ_BINARY WOOTZ_UNARY
#define WOOTZ_TERNARY WOOTZ_UNARY
#include "wootz/scalar_ops.def"
    return set;
  }
};

LinkSet make_links(Dtype dtype) {
  return dtype == float32 ? Links<float>::make() : Links<double>::make();
}

#endif

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(make_links);

const LinkSet* links_for(Dtype dtype) {
  static const LinkSet singles = HWY_DYNAMIC_DISPATCH(make_links)(float32);
  static const LinkSet doubles = HWY_DYNAMIC_DISPATCH(make_links)(float64);
  if (singles.run == nullptr) return nullptr;
  return dtype == float32 ? &singles : dtype == float64 ? &doubles : nullptr;
}

}  // namespace wootz::cpu
#endif
