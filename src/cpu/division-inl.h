// Integer division on vectors, which has no instruction. A part of vocabulary-inl.h.

/// A quotient of 32-bit integers is exact in double. Only signed lanes convert, so an unsigned
/// value is shifted into their range, and a signed one, which is at most 2^31, is negated.
template <class T>
HWY_INLINE Vec<T> quotient(Vec<T> a, Vec<T> b) {
  if constexpr (sizeof(T) == 8) {
    return lanewise<T, Vec<T>>(scalar::quotient<T>, a, b);
  } else {
    const hn::Half<Tag<int32_t>> half;
    const auto divide = [half](auto x, auto y) HWY_ATTR {
      const Vec<double> top = hn::PromoteTo(Tag<double>(), x);
      const Vec<double> bottom = hn::PromoteTo(Tag<double>(), y);
      if constexpr (kIsSigned<T>) return hn::DemoteTo(half, (top / magnitude(bottom)).raw);
      return hn::DemoteTo(half, (floor((top + 0x1p31) / (bottom + 0x1p31)) - 0x1p31).raw);
    };
    const auto x = as<int32_t>(kIsSigned<T> ? -a : a ^ (1U << 31)).raw;
    const auto y = as<int32_t>(kIsSigned<T> ? b : b ^ (1U << 31)).raw;
    const Vec<T> q = as<T>(Vec<int32_t>(
        hn::Combine(Tag<int32_t>(), divide(hn::UpperHalf(half, x), hn::UpperHalf(half, y)),
                    divide(hn::LowerHalf(half, x), hn::LowerHalf(half, y)))));
    return kIsSigned<T> ? -q : q ^ (1U << 31);
  }
}

/// A 64-bit divisor that all lanes share, as a multiplication and shifts (Granlund and Montgomery,
/// "Division by Invariant Integers using Multiplication").
template <class T>
struct Divisor : Vec<T> {
  Divisor(T value) : Vec<T>(value) {
    const uint64_t size = value > 0 ? value : std::max<uint64_t>(-static_cast<uint64_t>(value), 1);
    const int bits = std::bit_width(size - 1);
    magic = ((((__uint128_t{1} << bits) - size) << 64) / size) + 1;
    first_shift = std::min(bits, 1);
    second_shift = std::max(bits - 1, 0);
  }

  uint64_t magic;
  int first_shift;
  int second_shift;
};

template <class T>
HWY_INLINE Vec<T> quotient(Vec<T> a, const Divisor<T>& b) {
  using Words = Vec<uint64_t>;
  const auto low_product = [](Words x, Words y) HWY_ATTR -> Words {
    return hn::MulEven(as<uint32_t>(x).raw, as<uint32_t>(y).raw);
  };
  const auto high = [](Words x) HWY_ATTR -> Words { return hn::ShiftRight<32>(x.raw); };
  const Words n = as<uint64_t>(a);
  const Words cross = low_product(high(n), b.magic) + high(low_product(n, b.magic));
  const Words carry = low_product(n, b.magic >> 32) + (cross & 0xffffffff);
  const Words top = low_product(high(n), b.magic >> 32) + high(cross) + high(carry);
  const Words sum = top + hn::ShiftRightSame((n - top).raw, b.first_shift);
  return as<T>(Words(hn::ShiftRightSame(sum.raw, b.second_shift)));
}
