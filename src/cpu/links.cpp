#include "cpu/links.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/links.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vocabulary-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

LinkSet make_links(Dtype /*dtype*/) { return {}; }

#else

// Eight vectors are as many as the calling conventions pass in registers. Each link ends in a
// call of the next, which compiles to a jump.
template <class T, class Indices = std::make_index_sequence<8> >
struct Links;

template <class T, size_t... j>
struct Links<T, std::index_sequence<j...> > {
  template <size_t>
  using Part = hn::Vec<Tag<T> >;
  using Code = void (*)(const Link*, uint32_t, Part<j>...);
  static constexpr size_t kBlock = sizeof...(j) * kLanes<T>;

  template <class U = T>
  static HWY_INLINE U* locate(const Link::Operand& operand, uint32_t at) {
    return reinterpret_cast<U*>(operand.data) + (at & operand.moves);
  }
  template <bool uniform>
  static HWY_INLINE Vec<T> part(const T* block, size_t index) {
    return load<T>(block + (uniform ? 0 : index * kLanes<T>));
  }
  static HWY_INLINE Part<0> lanes(Vec<T> values) { return values.raw; }
  static HWY_INLINE Part<0> lanes(Mask<T> mask) { return hn::VecFromMask(Tag<T>(), mask.raw); }
  static HWY_INLINE Code code(const Link* link) { return reinterpret_cast<Code>(link->code); }

  template <bool uniform>
  static void load_link(const Link* link, uint32_t at, Part<j>... /*old*/) {
    const T* x = locate(link->operand, at);
    code(link + 1)(link + 1, at, part<uniform>(x, j).raw...);
  }

  template <class Formula>
  static HWY_FLATTEN void unary(const Link* link, uint32_t at, Part<j>... a) {
    code(link + 1)(link + 1, at, lanes(Formula::apply(Vec<T>(a)))...);
  }

  template <class Formula, bool second, bool uniform>
  static HWY_FLATTEN void binary(const Link* link, uint32_t at, Part<j>... a) {
    const T* x = locate(link->operand, at);
    code(link + 1)(link + 1, at,
                   lanes(second ? Formula::apply(part<uniform>(x, j), Vec<T>(a))
                                : Formula::apply(Vec<T>(a), part<uniform>(x, j)))...);
  }

  static HWY_INLINE auto mask(const T* from) { return hn::MaskFromVec(load<T>(from).raw); }
  static HWY_INLINE auto mask(const bool* from) {
    return hn::RebindMask(Tag<T>(), load_mask<Bits<T> >(from).raw);
  }

  template <class Condition, bool uniform>
  static void select_link(const Link* link, uint32_t at, Part<j>... a) {
    const T* x = locate(link->operand, at);
    const auto* condition = locate<Condition>(link->condition, at);
    code(link + 1)(link + 1, at,
                   hn::IfThenElse(mask(condition + j * kLanes<T>), part<uniform>(x, j).raw, a)...);
  }

  template <bool streams>
  static void store_link(const Link* link, uint32_t at, Part<j>... a) {
    T* out = locate(link->operand, at);
    if constexpr (streams) {
      (hn::Stream(a, Tag<T>(), out + j * kLanes<T>), ...);
    } else {
      (hn::StoreU(a, Tag<T>(), out + j * kLanes<T>), ...);
    }
    code(link + 1)(link + 1, at, a...);
  }

  static void end(const Link* /*link*/, uint32_t /*at*/, Part<j>... /*a*/) {}

  static void run(const Link* links, size_t count) {
    for (uint32_t at = 0; at < count; at += kBlock) {
      code(links)(links, at, Part<j>(hn::Zero(Tag<T>()))...);
    }
  }

  static Link::Code erased(Code typed) { return reinterpret_cast<Link::Code>(typed); }

  template <class Formula>
  static void add(LinkSet& set, Op op) {
    if constexpr (kIs<Formula, Abs, Negative, Sign, Square, Reciprocal, Sqrt, Rsqrt, Floor, Ceil,
                      Trunc, Rint, IsNan, IsInf, IsFinite>) {
      set.unary[static_cast<int>(op)] = erased(unary<Formula>);
    } else if constexpr (kIs<Formula, Add, Subtract, Multiply, Divide, Maximum, Minimum, Equal,
                             NotEqual, Less, LessEqual, Greater, GreaterEqual>) {
      auto& codes = set.binary[static_cast<int>(op)];
      codes[0][0] = erased(binary<Formula, false, false>);
      codes[0][1] = erased(binary<Formula, false, true>);
      codes[1][0] = erased(binary<Formula, true, false>);
      codes[1][1] = erased(binary<Formula, true, true>);
    }
  }

  static LinkSet make() {
    LinkSet set{.block = kBlock,
                .run = run,
                .load = {erased(load_link<false>), erased(load_link<true>)},
                .select = {{erased(select_link<T, false>), erased(select_link<T, true>)},
                           {erased(select_link<bool, false>), erased(select_link<bool, true>)}},
                .store = erased(store_link<false>),
                .stream = erased(store_link<true>),
                .end = erased(end)};
#define WOOTZ_UNARY(Formula, name, rule, summary) add<Formula>(set, Op::Formula);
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
