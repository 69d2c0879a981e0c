#pragma once

#include "scalar/apply.h"

// How a scatter folds the updates of one slot, on either device. A fold has a `State`, which is
// `empty()` before any update. `lift` makes the state of one update, `merge` joins an earlier state
// and a later one, and `onto` combines a state with the target's element. An empty state leaves the
// element's bits as they are.
namespace wootz::scalar {

/// The formula of plain assignment.
struct Assign {};

template <class T>
bool same_bits(T a, T b) {
  return scalar::bit_cast<Bits<T>>(a) == scalar::bit_cast<Bits<T>>(b);
}

/// `keep ? a : b` without a branch, since which slots were touched is hard to predict.
template <class T>
T blend(bool keep, T a, T b) {
  const Bits<T> mask = Bits<T>(0) - keep;
  const Bits<T> bits =
      (scalar::bit_cast<Bits<T>>(a) & mask) | (scalar::bit_cast<Bits<T>>(b) & ~mask);
  return scalar::bit_cast<T>(bits);
}

template <class T>
struct LastFold {
  struct State {
    T value;
    bool assigned;
  };
  static constexpr bool kWide = false;

  static State empty() { return {}; }
  static State lift(T x) { return {x, true}; }
  static State merge(State a, State b) { return b.assigned ? b : a; }
  static T onto(T target, State state) { return state.assigned ? state.value : target; }
};

/// Minimum or Maximum of real values, as the largest of their ranks. No two bit patterns tie, so
/// the order of the updates does not matter: -0.0 is below 0.0, and every NaN beats every number.
template <class Formula, class T>
struct RankFold {
  using State = Bits<T>;
  static constexpr bool kWide = false;

  static State empty() { return 0; }
  static State lift(T x) { return ordered(bit_cast<State>(x)) - weakest(); }
  static State merge(State a, State b) { return a < b ? b : a; }
  static T onto(T target, State state) {
    const State key = (merge(lift(target), state) + weakest()) ^ kFlip;
    const State negative = kMagnitude ? (key >> (8 * sizeof(T) - 1)) - 1 : 0;
    return bit_cast<T>(State(key ^ (negative | kBias)));
  }

 private:
  static constexpr bool kMagnitude = kIsFloat<T> || kIsHalf<T>;
  static constexpr State kSign = State(1) << (8 * sizeof(T) - 1);
  static constexpr State kBias = kMagnitude || kIsSigned<T> ? kSign : 0;
  static constexpr State kFlip = kIs<Formula, Minimum> ? kLargest<State> : 0;

  static State ordered(State bits) {
    const State negative = kMagnitude ? State(0) - (bits >> (8 * sizeof(T) - 1)) : 0;
    return bits ^ (negative | kBias) ^ kFlip;
  }
  // Ranks count from the identity, so the NaNs that lie beyond it wrap around to the top.
  static State weakest() { return ordered(bit_cast<State>(identity<Formula, T>())); }
};

/// A formula in the element's own type.
template <class Formula, class T>
struct PlainFold {
  using State = T;
  static constexpr bool kWide = false;

  // Of the two zeros, only -0.0 changes no sum.
  static State empty() { return kIs<Formula, Add> ? cast<T>(-0.0) : identity<Formula, T>(); }
  static State lift(T x) { return x; }
  static State merge(State a, State b) { return apply<Formula>(a, b); }
  static T onto(T target, State state) {
    return blend(kIsFloat<T> && same_bits(state, empty()), target, merge(target, state));
  }
};

/// Add or Multiply of floats of 16 and 32 bits, in double, rounded once.
template <class Formula, class T>
struct WideFold : PlainFold<Formula, double> {
  using Base = PlainFold<Formula, double>;
  static constexpr bool kWide = true;

  static double lift(T x) { return cast<double>(x); }
  static T onto(T target, double state) {
    const T result = cast<T>(cast<float>(Base::merge(lift(target), state)));
    return blend(same_bits(state, Base::empty()), target, result);
  }
};

template <class Formula>
struct WideFold<Formula, complex64_t> {
  struct State {
    double re;
    double im;
  };
  static constexpr bool kWide = true;

  static State empty() { return kIs<Formula, Add> ? State{-0.0, -0.0} : State{1, 0}; }
  static State lift(complex64_t x) { return {x.real(), x.imag()}; }
  // Times 1 + 0i, an infinity would grow a NaN part.
  static State merge(State a, State b) {
    if (kIs<Formula, Multiply> && is_empty(a)) return b;
    if (kIs<Formula, Multiply> && is_empty(b)) return a;
    const Complex result = Formula::apply(Complex(a.re, a.im), Complex(b.re, b.im));
    return {result.re.raw, result.im.raw};
  }
  static complex64_t onto(complex64_t target, State state) {
    const State result = merge(lift(target), state);
    return is_empty(state) ? target : complex64_t{cast<float>(result.re), cast<float>(result.im)};
  }

 private:
  static bool is_empty(State state) {
    return same_bits(state.re, empty().re) && same_bits(state.im, empty().im);
  }
};

template <class Formula, class T>
auto choose_fold() {
  if constexpr (kIs<Formula, Assign>) {
    return LastFold<T>();
  } else if constexpr (kIs<Formula, Minimum, Maximum> && !kIs<T, complex64_t>) {
    return RankFold<Formula, T>();
  } else if constexpr (kIs<Formula, Add, Multiply> && (kIsHalf<T> || kIs<T, float, complex64_t>)) {
    return WideFold<Formula, T>();
  } else {
    return PlainFold<Formula, T>();
  }
}

/// The fold of Assign, Add, Multiply, Minimum or Maximum over T. With `kWide`, its state is more
/// precise than T, so updates must not be combined into the target one by one.
template <class Formula, class T>
using Fold = decltype(choose_fold<Formula, T>());

}  // namespace wootz::scalar
