#pragma once

#include "cuda/device/scatter_reader.cuh"

// Bins in shared memory for a window of the target. They are integers that change by atomic
// operations which commute, so the order in which threads arrive leaves no trace. Each kind has:
//   payload(value, number)  what it needs of an update; numbers rise with the position
//   put(bins, payloads)     folds a quad of updates in, all in flight at once
//   take(bin)               the fold of a bin's copies, as the state of scalar/fold.h
namespace wootz::cuda::scatter {

extern __shared__ __align__(16) unsigned shared_words[];

template <class T>
using Quad = Pack<T, kQuad>;

/// Word w of copy c of bin b is at `w * size + b * copies + c`. After the bins each lane has a
/// spare one, for updates outside the window, so that putting needs no branch.
struct BinLayout {
  BinLayout(int width, int copies)
      : width(width), copies(copies), size(width * copies + kWarp), lane(threadIdx.x % kWarp) {}

  int mine(unsigned bin) const {
    return bin < width ? bin * copies + (lane & (copies - 1)) : size - kWarp + lane;
  }

  // Neighbouring bins start from different copies, which lie in different banks.
  template <class Visit>
  void for_copies(int bin, Visit visit) const {
#pragma unroll 1
    for (int k = 0; k < copies; ++k) visit(bin * copies + ((bin + k) & (copies - 1)));
  }

  int width;
  int copies;
  int size;
  int lane;
};

/// Minimum and Maximum keep the largest rank, and Assign the largest number.
template <class In>
struct LargestBins {
  using Fold = typename In::Fold;
  static constexpr bool kAssigns = kIs<typename In::Formula, Assign>;
  using Payload = If<kAssigns, uint32_t, typename Fold::State>;
  using Word = If<sizeof(Payload) == 8, uint64_t, uint32_t>;
  static constexpr int kWords = sizeof(Word) / 4;

  static Payload payload(typename In::Value value, uint32_t number) {
    if constexpr (kAssigns) {
      return number + 1;
    } else {
      return Fold::lift(value);
    }
  }

  void put(const Quad<unsigned>& bins, const Quad<Payload>& payloads) const {
    each<kQuad>([&](int k) { atomicMax(words() + layout.mine(bins.at[k]), Word{payloads.at[k]}); });
  }

  typename Fold::State take(int bin) const {
    Word largest = 0;
    layout.for_copies(bin,
                      [&](int at) { largest = words()[at] > largest ? words()[at] : largest; });
    if constexpr (kAssigns) {
      return largest == 0 ? Fold::empty() : Fold::lift(in.value(origin + (largest - 1)));
    } else {
      return largest;
    }
  }

  static Word* words() { return reinterpret_cast<Word*>(shared_words); }

  BinLayout layout;
  const In& in;
  typename In::Position origin;  ///< The position with number 0.
};

/// Sums of integers. Shared memory has no 64-bit add, so those carry from one word to the next.
template <class In>
struct IntegerBins {
  using Payload = typename In::Value;
  static constexpr int kWords = sizeof(Payload) == 8 ? 2 : 1;

  static Payload payload(Payload value, uint32_t) { return value; }

  void put(const Quad<unsigned>& bins, const Quad<Payload>& values) const {
    each<kQuad>([&](int k) {
      unsigned* word = shared_words + layout.mine(bins.at[k]);
      const auto low = static_cast<uint32_t>(values.at[k]);
      const uint32_t before = atomicAdd(word, low);
      if constexpr (kWords == 2) {
        atomicAdd(word + layout.size,
                  static_cast<uint32_t>(values.at[k] >> 32) + (before + low < low));
      }
    });
  }

  Payload take(int bin) const {
    uint64_t sum = 0;
    layout.for_copies(bin, [&](int at) {
      sum += shared_words[at] + (kWords == 2 ? uint64_t{shared_words[at + layout.size]} << 32 : 0);
    });
    return sum;
  }

  BinLayout layout;
};

/// A digit of an exact sum is stored plus this, so that a sum that crosses zero carries no further
/// than any other.
inline constexpr unsigned kDigitBias = 1U << 31;

/// Exact sums of floats, in fixed point. The exponents are cut into bands, and the bins hold one
/// band at a time. Most data lies in the home band, around 1; each other band that occurs costs
/// another pass over the updates. A last band has the infinities, NaNs and signs of zero.
template <class In>
struct FloatBins {
  using Payload = typename In::Value;
  using Real = If<kIs<Payload, double>, double, float>;
  using Bits = scalar::Bits<Real>;
  static constexpr int kParts = kIs<Payload, complex64_t> ? 2 : 1;
  static constexpr int kDigits = sum_words(sizeof(Real));
  static constexpr int kWords = kParts * kDigits;

  static constexpr int kFraction = sizeof(Real) == 8 ? 52 : 23;
  static constexpr int kBias = sizeof(Real) == 8 ? 1023 : 127;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Real) - 1);

  static constexpr int kInfiniteField = 2 * kBias + 1;
  // The sum of kMaxPiece values of a band leaves the top digit its sign and a spare bit.
  static constexpr int kBand = 32 * kDigits - kFraction - 22;
  static_assert(kMaxPiece == 1 << 20);
  static constexpr int kOffset = kBand - (kBias - 2 * kBand / 3) % kBand;

  static constexpr int kHomeBand = (kBias + kOffset) / kBand;
  static constexpr int kSpecialBand = 31;
  enum Flags : unsigned { kPlusInfinity = 1, kMinusInfinity = 2, kNan = 3, kNotMinusZero = 4 };

  static Payload payload(Payload value, uint32_t) { return value; }

  void put(const Quad<unsigned>& bins, const Quad<Payload>& values) {
    each<kParts>([&](int part) {
      unsigned* digits[kQuad];
      Bits numbers[kQuad];
      each<kQuad>([&](int k) {
        digits[k] = shared_words + part * kDigits * layout.size + layout.mine(bins.at[k]);
        numbers[k] = bits(values.at[k], part);
      });
      put_part(digits, numbers);
    });
  }

  auto take(int bin) const {
    if constexpr (kParts == 2) {
      return typename In::Fold::State{take_part(bin, 0), take_part(bin, 1)};
    } else {
      return take_part(bin, 0);
    }
  }

  /// A sum of zero cannot tell whether a -0.0 in the target was touched. The special band can.
  void inspect_target(Payload element) {
    for (int part = 0; part < kParts; ++part) {
      if (bits(element, part) == kSign) other_bands |= 1U << kSpecialBand;
    }
  }

  BinLayout layout;
  int band = kHomeBand;
  unsigned other_bands = 0;  ///< A bit for each band that this thread has met.

 private:
  static Bits bits(Payload value, int part) {
    if constexpr (kParts == 2) {
      return bit_cast<Bits>(part == 0 ? value.real() : value.imag());
    } else {
      return bit_cast<Bits>(scalar::cast<Real>(value));
    }
  }

  static int field_of(Bits number) { return (number & ~kSign) >> kFraction; }
  static Real power_of_two(int exponent) {
    return bit_cast<Real>(Bits(exponent + kBias) << kFraction);
  }

  // The exponent field at which this band starts.
  int origin() const { return band * kBand - kOffset; }

  bool belongs(Bits number) const {
    const unsigned fields = smaller(kBand, kInfiniteField - origin());
    return (static_cast<unsigned>(field_of(number) - origin()) < fields) | ((number & ~kSign) == 0);
  }

  void put_part(unsigned* const (&digits)[kQuad], Bits (&numbers)[kQuad]) {
    bool usual = band != kSpecialBand;
    each<kQuad>([&](int k) { usual &= belongs(numbers[k]); });
    if (!usual) {
      if (band == kSpecialBand)
        return each<kQuad>([&](int k) { put_flags(digits[k], numbers[k]); });
      each<kQuad>([&](int k) {
        if (belongs(numbers[k])) return;
        const int field = field_of(numbers[k]);
        other_bands |= 1U << (field == kInfiniteField ? kSpecialBand : (field + kOffset) / kBand);
        numbers[k] = 0;
      });
    }
    // Scaled by a power of two, a number is a whole count of some digit's units. The scale takes
    // two factors to stay finite, and a double goes in two halves to keep the count in 64 bits.
    constexpr int kLowBits = 27;
    const int exponent = kBias + kFraction - origin();
    each<sizeof(Real) / 4>([&](int half) {
      int64_t amounts[kQuad];
      int first[kQuad];
      each<kQuad>([&](int k) {
        Real number = bit_cast<Real>(numbers[k]);
        if constexpr (sizeof(Real) == 8) {
          const Real high = bit_cast<Real>(numbers[k] >> kLowBits << kLowBits);
          number = half == 0 ? number - high : high;
        }
        const int place = field_of(numbers[k]) - origin() + half * kLowBits;
        first[k] = (place < 0 ? 0 : place) / 32;
        amounts[k] = static_cast<int64_t>(number * power_of_two(exponent / 2) *
                                          power_of_two(exponent - exponent / 2 - 32 * first[k]));
      });
      add_from_digit(digits, amounts, first);
    });
  }

  static void put_flags(unsigned* flags, Bits number) {
    const Real value = bit_cast<Real>(number);
    const unsigned infinity = value != value ? kNan : value < 0 ? kMinusInfinity : kPlusInfinity;
    if (number != kSign)
      atomicOr(flags, field_of(number) == kInfiniteField ? infinity : kNotMinusZero);
  }

  // An amount covers two digits, and seldom carries out of the second.
  void add_from_digit(unsigned* const (&digits)[kQuad], const int64_t (&amounts)[kQuad],
                      const int (&first)[kQuad]) const {
    const auto add = [&](int k, int digit, int64_t amount) -> int {
      const unsigned before =
          atomicAdd(digits[k] + digit * layout.size, static_cast<unsigned>(amount));
      return (amount + before) >> 32;
    };
    int carries[kQuad];
    int any = 0;
    each<kQuad>([&](int k) { carries[k] = add(k, first[k], amounts[k]); });
    each<kQuad>([&](int k) { any |= carries[k] = add(k, first[k] + 1, carries[k]); });
    if (any == 0) return;
    each<kQuad>([&](int k) {
#pragma unroll 1
      for (int digit = first[k] + 2; carries[k] != 0 && digit < kDigits; ++digit) {
        carries[k] = add(k, digit, carries[k]);
      }
    });
  }

  double take_part(int bin, int part) const {
    const unsigned* digits = shared_words + part * kDigits * layout.size;
    if (band == kSpecialBand) {
      unsigned flags = 0;
      layout.for_copies(bin, [&](int at) { flags |= digits[at] - kDigitBias; });
      const double infinity = scalar::infinity();
      return ((flags & kPlusInfinity) != 0 ? infinity
              : flags != 0                 ? 0.0
                                           : -0.0) +
             ((flags & kMinusInfinity) != 0 ? -infinity : -0.0);
    }
    int64_t sums[kDigits] = {};
    layout.for_copies(bin, [&](int at) {
#pragma unroll
      for (int digit = 0; digit < kDigits; ++digit) {
        sums[digit] += static_cast<int>(digits[digit * layout.size + at] - kDigitBias);
      }
    });
    double sum = 0;
#pragma unroll
    for (int digit = kDigits - 1; digit >= 0; --digit) sum = sum * 0x1p32 + sums[digit];
    return sum == 0 ? -0.0 : ldexp(sum, band * kBand - kOffset - kBias - kFraction);
  }
};

template <class In>
inline constexpr bool kSumsFloats =
    kIs<typename In::Formula, Add> && !scalar::kIsInteger<typename In::Value>;

template <class In>
using Bins = If<kSumsFloats<In>, FloatBins<In>,
                If<kIs<typename In::Formula, Add>, IntegerBins<In>, LargestBins<In>>>;

/// A block's slots of the target, and where its fold of them goes if other blocks share them.
template <class In>
struct Window {
  /// Delivers `take(bin)` for every bin. A thread has several of the target's elements in flight.
  template <int kItems, class Take>
  void finish(Take take) const {
    for (int first = threadIdx.x; first < width; first += kItems * kBinThreads) {
      const auto each_bin = [&](auto body) {
        each<kItems>([&](int k) {
          if (first + k * kBinThreads < width) body(k, first + k * kBinThreads);
        });
      };
      typename In::Value elements[kItems];
      typename In::Fold::State states[kItems];
      if (partials == nullptr) each_bin([&](int k, int bin) { elements[k] = target[bin]; });
      each_bin([&](int k, int bin) { states[k] = take(bin); });
      each_bin([&](int k, int bin) {
        if (partials != nullptr) {
          partials[bin] = states[k];
        } else {
          target[bin] = In::Fold::onto(elements[k], states[k]);
        }
      });
    }
  }

  typename In::Value* target;
  typename In::Fold::State* partials;
  int width;
};

/// Folds a window. The whole block calls `feed(bins)` to put its updates, perhaps more than once.
template <class In, class Feed>
void fold_window(const In& in, Window<In> window, int copies, typename In::Position origin,
                 Feed feed) {
  const BinLayout layout(window.width, copies);
  const auto fill = [&](auto& bins) {
    for (int at = threadIdx.x; at < Bins<In>::kWords * layout.size; at += kBinThreads) {
      shared_words[at] = kSumsFloats<In> ? kDigitBias : 0;
    }
    __syncthreads();
    feed(bins);
  };
  if constexpr (kSumsFloats<In>) {
    __shared__ unsigned met;
    if (threadIdx.x == 0) met = 0;
    FloatBins<In> bins{layout};
    for (int first = threadIdx.x; first < window.width; first += kBinItems * kBinThreads) {
      each<kBinItems>([&](int k) {
        bins.inspect_target(window.target[smaller(first + k * kBinThreads, window.width - 1)]);
      });
    }
    typename In::Fold::State earlier[kMaxSumWindow / kBinThreads];
    for (unsigned done = 0;;) {
      fill(bins);
      if (done == 0 && bins.other_bands != 0) atomicOr(&met, bins.other_bands);
      __syncthreads();
      const bool first = done == 0;
      done |= 1U << bins.band;
      const unsigned left = met & ~done;
      const auto total = [&](int bin) {
        const auto state = bins.take(bin);
        return first ? state : In::Fold::merge(earlier[bin / kBinThreads], state);
      };
      if (left == 0) return window.template finish<4>(total);
#pragma unroll 1
      for (int bin = threadIdx.x; bin < window.width; bin += kBinThreads)
        earlier[bin / kBinThreads] = total(bin);
      bins.band = __ffs(left) - 1;
      __syncthreads();
    }
  } else {
    const auto bins = [&] {
      if constexpr (kIs<typename In::Formula, Add>) {
        return IntegerBins<In>{layout};
      } else {
        return LargestBins<In>{layout, in, origin};
      }
    }();
    fill(bins);
    __syncthreads();
    window.template finish<8>([&](int bin) { return bins.take(bin); });
  }
}

/// Combines `pieces` partial folds, `pitch` apart, into `width` slots. Up to 32 threads share a
/// slot, each with a run of the pieces, and the order is the pieces' own.
template <class In>
void merge_pieces(typename In::Value* target, const typename In::Fold::State* partials, int width,
                  int pieces, int64_t pitch) {
  using Fold = typename In::Fold;
  __shared__ typename Fold::State folds[kBinThreads];
  int columns = kBinThreads;
  while (columns > kWarp && columns / 2 >= width) columns /= 2;
  const int sharers = kBinThreads / columns;
  const int run = (pieces + sharers - 1) / sharers;
  const int begin = threadIdx.x / columns * run;
  const int end = smaller(pieces, begin + run);
  for (int base = 0; base < width; base += columns) {
    const int bin = base + threadIdx.x % columns;
    auto state = Fold::empty();
    if (bin < width) {
#pragma unroll 8
      for (int piece = begin; piece < end; ++piece) {
        state = Fold::merge(state, partials[piece * pitch + bin]);
      }
    }
    folds[threadIdx.x] = state;
    if (sharers > 1) __syncthreads();  // The loop then runs once.
    if (threadIdx.x >= columns || bin >= width) continue;
    for (int at = threadIdx.x + columns; at < kBinThreads; at += columns) {
      state = Fold::merge(state, folds[at]);
    }
    target[bin] = Fold::onto(target[bin], state);
  }
}

template <class In>
void fold_windows(const In& in, const Windows& plan) {
  using Position = typename In::Position;
  const int piece = blockIdx.x / plan.windows % plan.pieces;
  const int64_t group = blockIdx.x / plan.windows / plan.pieces;
  const int64_t first = group * plan.group_slots + int64_t{blockIdx.x % plan.windows} * plan.width;
  const int64_t last = smaller<int64_t>(in.slots(), (group + 1) * plan.group_slots);
  const int width = smaller<int64_t>(plan.width, last - first);
  const int64_t length = ((plan.group_updates - 1) / plan.pieces / kWarp + 1) * kWarp;
  const int64_t limit = smaller<int64_t>(in.positions(), (group + 1) * plan.group_updates);
  const Position begin = smaller(limit, group * plan.group_updates + piece * length);
  const Position end = smaller(limit, begin + length);

  auto* partials = static_cast<typename In::Fold::State*>(plan.partials);
  if (partials != nullptr) partials += int64_t{piece} * in.slots() + first;
  fold_window<In>(in, {in.target() + first, partials, width}, plan.copies, begin, [&](auto& bins) {
    for (Position position = begin + threadIdx.x; position < end;
         position += kBinThreads * kBinItems) {
      typename In::template Batch<kBinItems> batch;
      Position slots[kBinItems];
      in.fetch(batch, position, kBinThreads, end);
      in.locate(slots, batch.indices, position, kBinThreads, end);
      each<kBinItems / kQuad>([&](int quad) {
        Quad<unsigned> where;
        Quad<typename Bins<In>::Payload> what;
        each<kQuad>([&](int k) {
          const int item = quad * kQuad + k;
          where.at[k] =
              smaller<scalar::Bits<Position>>(slots[item] - static_cast<Position>(first), ~0U);
          what.at[k] = bins.payload(batch.values[item], position + item * kBinThreads - begin);
        });
        bins.put(where, what);
      });
    }
  });
}

/// Here `plan.width` is the number of slots for one block.
template <class In>
void merge_windows(const In& in, const Windows& plan) {
  const int64_t first = int64_t{blockIdx.x} * plan.width;
  merge_pieces<In>(in.target() + first,
                   static_cast<typename In::Fold::State*>(plan.partials) + first,
                   smaller<int64_t>(plan.width, in.slots() - first), plan.pieces, in.slots());
}

}  // namespace wootz::cuda::scatter
