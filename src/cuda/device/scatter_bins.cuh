#pragma once

#include "cuda/device/scatter_reader.cuh"

// Bins in shared memory for a window of the target. They are integers that change by atomic
// operations which commute, so the order in which threads arrive leaves no trace. Each kind has:
//   payload(value, number)  what it needs of an update; numbers rise with the position
//   put(bin, payload)       folds an update in
//   take(bin)               the fold of a bin's copies, as the state of scalar/fold.h
namespace wootz::cuda::scatter {

extern __shared__ __align__(16) unsigned shared_words[];

inline void clear_shared(int words) {
  for (int at = threadIdx.x; at < words; at += kBinThreads) shared_words[at] = 0;
}

/// Word w of copy c of bin b is at `w * size + b * copies + c`.
struct BinLayout {
  BinLayout(int width, int copies)
      : copies(copies), size(width * copies), copy(threadIdx.x & (copies - 1)) {}

  int mine(int bin) const { return bin * copies + copy; }

  // Neighbouring bins start from different copies, which lie in different banks.
  template <class Visit>
  void for_copies(int bin, Visit visit) const {
#pragma unroll 1
    for (int k = 0; k < copies; ++k) visit(bin * copies + ((bin + k) & (copies - 1)));
  }

  int copies;
  int size;
  int copy;  ///< This thread's.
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

  void put(int bin, Payload payload) const { atomicMax(words() + layout.mine(bin), Word{payload}); }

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

  void put(int bin, Payload value) const {
    unsigned* word = shared_words + layout.mine(bin);
    const auto low = static_cast<uint32_t>(value);
    const uint32_t before = atomicAdd(word, low);
    if constexpr (kWords == 2) {
      const uint32_t high = static_cast<uint32_t>(value >> 32) + (before + low < low);
      if (high != 0) atomicAdd(word + layout.size, high);
    }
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
  // The sum of kMaxPiece values of a band leaves the top digit its sign and a spare bit.
  static constexpr int kBand = 32 * kDigits - kFraction - 22;
  static_assert(kMaxPiece == 1 << 20);
  static constexpr int kOffset = kBand - (kBias - 2 * kBand / 3) % kBand;
  static_assert(kOffset + 1 < kBand, "Subnormals are in band 0.");
  static constexpr int kHomeBand = (kBias + kOffset) / kBand;
  static constexpr int kSpecialBand = 31;
  enum Flags : unsigned { kPlusInfinity = 1, kMinusInfinity = 2, kNan = 3, kNotMinusZero = 4 };

  static Payload payload(Payload value, uint32_t) { return value; }

  void put(int bin, Payload value) {
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      put_part(shared_words + part * kDigits * layout.size + layout.mine(bin), bits(value, part));
    }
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

  void put_part(unsigned* digits, Bits bits) {
    const int field = (bits & ~kSign) >> kFraction;
    const Bits fraction = bits & ((Bits{1} << kFraction) - 1);
    // The normal numbers of this band, of which the special band has none.
    const int origin = band * kBand - kOffset;
    const int lowest = origin < 1 ? 1 : smaller(origin, 2 * kBias + 1);
    const unsigned fields = smaller(origin + kBand, 2 * kBias + 1) - lowest;
    if (static_cast<unsigned>(field - lowest) < fields) [[likely]] {
      add_mantissa(digits, fraction | Bits{1} << kFraction, bits >= kSign, field - origin);
    } else if (band == kSpecialBand) {
      const unsigned infinite = fraction != 0   ? kNan
                                : bits >= kSign ? kMinusInfinity
                                                : kPlusInfinity;
      if (bits != kSign) atomicOr(digits, field <= 2 * kBias ? kNotMinusZero : infinite);
    } else if (field != 0 || fraction != 0) {
      other_bands |= 1U << (field <= 2 * kBias ? (field + kOffset) / kBand : kSpecialBand);
      if (band == 0 && field == 0) add_mantissa(digits, fraction, bits >= kSign, 1 - origin);
    }
  }

  void add_mantissa(unsigned* digits, Bits mantissa, bool negative, unsigned shift) const {
    const int sign = negative ? -1 : 1;
    if constexpr (sizeof(Real) == 8) {
      add_shifted(digits, sign * static_cast<int>(mantissa % (1 << 27)), shift);
      add_shifted(digits, sign * static_cast<int>(mantissa >> 27), shift + 27);
    } else {
      add_shifted(digits, sign * static_cast<int>(mantissa), shift);
    }
  }

  // Digits are signed, so a sum that crosses zero carries no further than any other.
  void add_shifted(unsigned* digits, int value, unsigned shift) const {
    const auto add = [&](int digit, int64_t amount) -> int {
      const int before = atomicAdd(digits + digit * layout.size, static_cast<unsigned>(amount));
      return (amount + before + 0x80000000LL) >> 32;
    };
    int digit = shift / 32;
    int carry = add(digit, int64_t{value} << (shift % 32));
    if (carry != 0) carry = add(digit + 1, carry);
#pragma unroll 1
    for (digit += 2; carry != 0 && digit < kDigits; ++digit) carry = add(digit, carry);
  }

  double take_part(int bin, int part) const {
    const unsigned* digits = shared_words + part * kDigits * layout.size;
    if (band == kSpecialBand) {
      unsigned flags = 0;
      layout.for_copies(bin, [&](int at) { flags |= digits[at]; });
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
        sums[digit] += static_cast<int>(digits[digit * layout.size + at]);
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
  void finish(int bin, typename In::Fold::State state) const {
    if (partials != nullptr) {
      partials[bin] = state;
    } else {
      target[bin] = In::Fold::onto(target[bin], state);
    }
  }

  typename In::Value* target;
  typename In::Fold::State* partials;
  int width;
};

/// Folds a window. `feed(bins)` puts this thread's part of the updates, and may be called again.
template <class In, class Feed>
void fold_window(const In& in, Window<In> window, int copies, typename In::Position origin,
                 Feed feed) {
  const BinLayout layout(window.width, copies);
  const auto fill = [&](auto& bins) {
    clear_shared(Bins<In>::kWords * layout.size);
    __syncthreads();
    feed(bins);
  };
  if constexpr (kSumsFloats<In>) {
    __shared__ unsigned met;
    if (threadIdx.x == 0) met = 0;
    FloatBins<In> bins{layout};
#pragma unroll 4
    for (int bin = threadIdx.x; bin < window.width; bin += kBinThreads) {
      bins.inspect_target(window.target[bin]);
    }
    typename In::Fold::State earlier[kMaxSumWindow / kBinThreads];
    for (unsigned done = 0;;) {
      fill(bins);
      if (done == 0 && bins.other_bands != 0) atomicOr(&met, bins.other_bands);
      __syncthreads();
      const bool first = done == 0;
      done |= 1U << bins.band;
      const unsigned left = met & ~done;
      for (int bin = threadIdx.x; bin < window.width; bin += kBinThreads) {
        auto state = bins.take(bin);
        if (!first) state = In::Fold::merge(earlier[bin / kBinThreads], state);
        if (left == 0) {
          window.finish(bin, state);
        } else {
          earlier[bin / kBinThreads] = state;
        }
      }
      if (left == 0) return;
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
#pragma unroll 4
    for (int bin = threadIdx.x; bin < window.width; bin += kBinThreads) {
      window.finish(bin, bins.take(bin));
    }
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
    in.template for_each<kBinThreads, kBinItems>(
        begin, end, [&](Position position, Position slot, auto value) {
          const scalar::Bits<Position> bin = slot - static_cast<Position>(first);
          if (bin < width) bins.put(bin, bins.payload(value, position - begin));
        });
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
