#include "cpu/sort/network.h"

#include <bit>
#include <limits>
#include <utility>

#include "cpu/sort/comparators.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort/network.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Words lie in a matrix with one vector to a line, and each lane's column is sorted first. That
// takes only minima and maxima of whole vectors. A lone row then merges its columns, which is the
// only step that shuffles. A column's height is a leaf (even, and at most kMaxLeaf) times a power
// of two, so padding is small. Each pass does as many layers as the registers hold.
HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::sorting::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Word>
class Network {
 public:
  static std::byte* sort(std::byte* words, size_t rows, size_t length, std::byte* spare,
                         Prefetcher& ahead) {
    auto* input = reinterpret_cast<Word*>(words);
    if (rows == 1) {
      Network((length + kLanes - 1) / kLanes, ahead)
          .sort_row(input, length, reinterpret_cast<Word*>(spare));
      return spare;
    }
    Network(length, ahead).sort_rows(input, rows, length, reinterpret_cast<Word*>(spare));
    return words;
  }

 private:
  using D = hn::CappedTag<Word, 64 / sizeof(Word)>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());
  static constexpr size_t kBlockLanes = std::min(kLanes, 16 / sizeof(Word));
  // Larger parts are split, so that most passes run in the first-level cache.
  static constexpr size_t kCachedLines = (size_t{24} << 10) / (kLanes * sizeof(Word));
  static constexpr Word kPadding = std::numeric_limits<Word>::max();

  Network(size_t min_height, Prefetcher& ahead) : ahead_(ahead) {
    const int levels = std::bit_width((min_height - 1) / kMaxLeaf);
    leaf_ = (((min_height - 1) >> levels) + 2) / 2 * 2;
    height_ = leaf_ << levels;
  }

  void sort_row(Word* words, size_t length, Word* spare) {
    for (size_t i = length; i < height_ * kLanes; i += kLanes) {
      hn::StoreU(hn::Set(D(), kPadding), D(), words + i);
    }
    sort_columns(words, height_, height_);
    merge_columns<2>(words);
    columns_to_rows(words, height_, spare);
  }

  void sort_rows(Word* words, size_t rows, size_t length, Word* spare) {
    const size_t groups = (rows + kLanes - 1) / kLanes;
    for (size_t group = 0; group < groups; ++group) {
      Word* matrix = spare + group * height_ * kLanes;
      rows_to_columns(words + group * length * kLanes, length, matrix);
      for (size_t line = length; line < height_; ++line)
        store(hn::Set(D(), kPadding), matrix, line);
      end_pass(height_);
    }
    sort_columns(spare, groups * height_, height_);
    for (size_t group = 0; group < groups; ++group) {
      columns_to_rows(spare + group * height_ * kLanes, length, words + group * length * kLanes);
      end_pass(height_);
    }
  }

  static HWY_INLINE V load(const Word* matrix, size_t line) {
    return hn::Load(D(), matrix + line * kLanes);
  }
  static HWY_INLINE void store(V v, Word* matrix, size_t line) {
    hn::Store(v, D(), matrix + line * kLanes);
  }

  void end_pass(size_t lines) {
    ahead_.advance(std::min(lines * kLanes * sizeof(Word) / 2, Prefetcher::kBurst));
  }

  // Comparing.

  static HWY_INLINE void exchange(V& low, V& high) {
    const V least = hn::Min(low, high);
    // Intel's cores have one port for 512-bit minima and maxima, and two for three-way logic.
    high = sizeof(V) == 64 ? hn::Xor(hn::Xor(low, high), least) : hn::Max(low, high);
    low = least;
  }

  template <size_t kCount, Input kInput, size_t... kStep>
  static HWY_INLINE void apply([[maybe_unused]] V* v, std::index_sequence<kStep...> /*steps*/) {
    constexpr const Comparators& kNetwork = kComparators<kCount, kInput>;
    (exchange(v[kNetwork.pairs[kStep].low], v[kNetwork.pairs[kStep].high]), ...);
  }
  template <size_t kCount, Input kInput>
  static HWY_INLINE void apply(V* v) {
    apply<kCount, kInput>(v, std::make_index_sequence<kComparators<kCount, kInput>.size>());
  }

  // Sorts the kCount lines that start at `first` and lie `stride` apart.
  template <size_t kCount, Input kInput, size_t... kLine>
  static HWY_INLINE void sort_lines(Word* first, size_t stride,
                                    std::index_sequence<kLine...> /*lines*/) {
    V v[] = {load(first, kLine * stride)...};
    apply<kCount, kInput>(v);
    (store(v[kLine], first, kLine * stride), ...);
  }

  template <size_t kLeaf, Input kInput>
  static void leaf_pass(Word* matrix, size_t lines) {
    for (size_t line = 0; line < lines; line += kLeaf) {
      sort_lines<kLeaf, kInput>(matrix + line * kLanes, 1, std::make_index_sequence<kLeaf>());
    }
  }

  template <Input kInput>
  void sort_leaves(Word* matrix, size_t lines) {
    static constexpr std::array kPasses = {
        leaf_pass<2, kInput>,  leaf_pass<4, kInput>,  leaf_pass<6, kInput>,  leaf_pass<8, kInput>,
        leaf_pass<10, kInput>, leaf_pass<12, kInput>, leaf_pass<14, kInput>, leaf_pass<16, kInput>};
    kPasses[leaf_ / 2 - 1](matrix, lines);
    end_pass(lines);
  }

  // Splits each bitonic run of `run` lines into kWays, in rising order.
  template <size_t kWays>
  static HWY_NOINLINE size_t split_pass(Word* matrix, size_t lines, size_t run) {
    const size_t stride = run / kWays;
    for (size_t start = 0; start < lines; start += run) {
      for (size_t line = start; line < start + stride; ++line) {
        sort_lines<kWays, Input::bitonic>(matrix + line * kLanes, stride,
                                          std::make_index_sequence<kWays>());
      }
    }
    return stride;
  }

  // Sorts each bitonic run of `run` lines.
  void finish(Word* matrix, size_t lines, size_t run) {
    while (lines <= kCachedLines || lines == run) {
      if (run == leaf_) return sort_leaves<Input::bitonic>(matrix, lines);
      run = run >= 8 * leaf_   ? split_pass<8>(matrix, lines, run)
            : run == 4 * leaf_ ? split_pass<4>(matrix, lines, run)
                               : split_pass<2>(matrix, lines, run);
      end_pass(lines);
    }
    const size_t half = lines / run / 2 * run;
    finish(matrix, half, run);
    finish(matrix + half * kLanes, lines - half, run);
  }

  // Lane i of the result is lane i ^ kFlip.
  template <size_t kFlip>
  static HWY_INLINE V flip_lanes(V v) {
    constexpr size_t kBytes = kFlip * sizeof(Word);
    if constexpr (kBytes % 16 != 0) {
      alignas(16) static constexpr auto kOrder = [] {
        std::array<uint8_t, 16> order{};
        for (size_t i = 0; i < order.size(); ++i) order[i] = i ^ (kBytes % 16);
        return order;
      }();
      const hn::Repartition<uint8_t, D> bytes;
      v = TableLookupBytes(v, BitCast(D(), LoadDup128(bytes, kOrder.data())));
    }
    if constexpr ((kBytes & 16) != 0) v = SwapAdjacentBlocks(v);
    if constexpr ((kBytes & 32) != 0) v = ConcatLowerUpper(D(), v, v);
    return v;
  }

  // Lane i of the result is from `high` if i & kBit, else from `low`.
  template <size_t kBit>
  static HWY_INLINE V blend_lanes(V low, V high) {
    constexpr size_t kBytes = kBit * sizeof(Word);
    if constexpr (kBytes == 32) {
      return ConcatUpperLower(D(), high, low);
    } else if constexpr (kBytes == 16) {
      return OddEvenBlocks(high, low);
    } else {
      const hn::Repartition<hwy::UnsignedFromSize<kBytes>, D> wide;
      return BitCast(D(), OddEven(BitCast(wide, high), BitCast(wide, low)));
    }
  }

  // Sorts each bitonic group of kGroup lanes.
  template <size_t kGroup>
  static HWY_INLINE V finish_lanes(V v) {
    if constexpr (kGroup > 1) {
      const V other = flip_lanes<kGroup / 2>(v);
      v = finish_lanes<kGroup / 2>(blend_lanes<kGroup / 2>(hn::Min(v, other), hn::Max(v, other)));
    }
    return v;
  }

  // The first layer of a merge compares each word with its mirror image. Where the merge spans
  // kGroup > 1 columns, the layers between columns follow.
  template <size_t kGroup>
  static HWY_INLINE void mirror(V& top, V& bottom) {
    if constexpr (kGroup == 1) {
      exchange(top, bottom);
    } else {
      V low = top;
      V high = flip_lanes<kGroup - 1>(bottom);
      exchange(low, high);
      top = finish_lanes<kGroup / 2>(blend_lanes<kGroup / 2>(low, high));
      bottom = finish_lanes<kGroup / 2>(flip_lanes<kGroup - 1>(blend_lanes<kGroup / 2>(high, low)));
    }
  }

  // Starts to merge the halves of each `run` lines of kGroup columns. Returns the length of the
  // bitonic runs that it leaves.
  template <size_t kGroup, size_t... kWay>
  static HWY_NOINLINE size_t mirror_pass(Word* matrix, size_t lines, size_t run,
                                         std::index_sequence<kWay...> /*ways*/) {
    constexpr size_t kWays = sizeof...(kWay);
    const size_t steps = run / 2 / kWays;
    const size_t stride = kGroup == 1 ? steps : 2 * steps;
    for (size_t start = 0; start < lines; start += run) {
      Word* upper = matrix + start * kLanes;
      Word* lower = upper + (run - 1 - (kWays - 1) * stride) * kLanes;
      for (size_t step = 0; step < steps; ++step, upper += kLanes, lower -= kLanes) {
        V top[] = {load(upper, kWay * stride)...};
        V bottom[] = {load(lower, kWay * stride)...};
        (mirror<kGroup>(top[kWay], bottom[kWays - 1 - kWay]), ...);
        apply<kWays, Input::bitonic>(top);
        apply<kWays, Input::bitonic>(bottom);
        (store(top[kWay], upper, kWay * stride), ...);
        (store(bottom[kWay], lower, kWay * stride), ...);
      }
    }
    return stride;
  }

  // Merges the sorted halves of each `run` lines of kGroup columns.
  template <size_t kGroup>
  void merge(Word* matrix, size_t lines, size_t run) {
    const size_t rest = kGroup == 1 ? run / 2 : run;
    if (rest >= 4 * leaf_) {
      run = mirror_pass<kGroup>(matrix, lines, run, std::make_index_sequence<4>());
    } else if (rest == 2 * leaf_) {
      run = mirror_pass<kGroup>(matrix, lines, run, std::make_index_sequence<2>());
    } else {
      run = mirror_pass<kGroup>(matrix, lines, run, std::make_index_sequence<1>());
    }
    end_pass(lines);
    finish(matrix, lines, run);
  }

  // Sorts each column of each `height` lines.
  void sort_columns(Word* matrix, size_t lines, size_t height) {
    if (lines > kCachedLines && lines == height) {
      sort_columns(matrix, lines / 2, lines / 2);
      sort_columns(matrix + lines / 2 * kLanes, lines / 2, lines / 2);
      return merge<1>(matrix, lines, lines);
    }
    sort_leaves<Input::any>(matrix, lines);
    for (size_t run = 2 * leaf_; run <= height; run *= 2) merge<1>(matrix, lines, run);
  }

  template <size_t kGroup>
  void merge_columns([[maybe_unused]] Word* matrix) {
    if constexpr (kGroup <= kLanes) {
      merge<kGroup>(matrix, height_, height_);
      merge_columns<2 * kGroup>(matrix);
    }
  }

  // Transposing. Shuffles stay within 128-bit blocks; loads and stores move the blocks.

  // Transposes the square that each block of kBlockLanes vectors holds.
  static HWY_INLINE void transpose_blocks([[maybe_unused]] V* v) {
    if constexpr (kBlockLanes > 1) {
#pragma GCC unroll 3
      for (size_t round = 1; round < kBlockLanes; round *= 2) {
        V mixed[kBlockLanes];
#pragma GCC unroll 4
        for (size_t i = 0; i < kBlockLanes / 2; ++i) {
          mixed[2 * i] = InterleaveLower(D(), v[i], v[i + kBlockLanes / 2]);
          mixed[2 * i + 1] = InterleaveUpper(D(), v[i], v[i + kBlockLanes / 2]);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < kBlockLanes; ++i) v[i] = mixed[i];
      }
    }
  }

  // A vector whose blocks come from every kBlockLanes-th row.
  template <class Part>
  static HWY_INLINE hn::Vec<Part> load_blocks(Part part, const Word* row, size_t length) {
    if constexpr (hn::MaxLanes(Part()) == kBlockLanes) {
      return hn::LoadU(part, row);
    } else {
      const hn::Half<Part> half;
      return Combine(part, load_blocks(half, row + hn::Lanes(half) * length, length),
                     load_blocks(half, row, length));
    }
  }

  // Stores rows in rising order, so that each overwrites what the one before it spilled.
  template <class Part, class... Vectors>
  static HWY_INLINE void store_blocks(Part part, Word* row, size_t length, Vectors... v) {
    if constexpr (hn::MaxLanes(Part()) == kBlockLanes) {
      ((hn::StoreU(v, part, row), row += length), ...);
    } else {
      const hn::Half<Part> half;
      store_blocks(half, row, length, LowerHalf(half, v)...);
      store_blocks(half, row + hn::Lanes(half) * length, length, UpperHalf(half, v)...);
    }
  }

  template <size_t... kLine>
  static HWY_INLINE void rows_to_columns(const Word* rows, size_t length, Word* matrix,
                                         std::index_sequence<kLine...> /*lines*/) {
    for (size_t line = 0; line < length; line += kBlockLanes) {
      V v[] = {load_blocks(D(), rows + kLine * length + line, length)...};
      transpose_blocks(v);
      (store(v[kLine], matrix, line + kLine), ...);
    }
  }
  static void rows_to_columns(const Word* rows, size_t length, Word* matrix) {
    rows_to_columns(rows, length, matrix, std::make_index_sequence<kBlockLanes>());
  }

  // Goes from the last lines to the first, since a partial block spills into the next row.
  template <size_t... kLine>
  static HWY_INLINE void columns_to_rows(const Word* matrix, size_t length, Word* rows,
                                         std::index_sequence<kLine...> /*lines*/) {
    for (size_t block = (length + kBlockLanes - 1) / kBlockLanes; block-- > 0;) {
      V v[] = {load(matrix, block * kBlockLanes + kLine)...};
      transpose_blocks(v);
      store_blocks(D(), rows + block * kBlockLanes, length, v[kLine]...);
    }
  }
  static void columns_to_rows(const Word* matrix, size_t length, Word* rows) {
    columns_to_rows(matrix, length, rows, std::make_index_sequence<kBlockLanes>());
  }

  Prefetcher& ahead_;
  size_t leaf_;
  size_t height_;
};

}  // namespace

std::byte* sort_words(size_t word_size, std::byte* words, size_t rows, size_t length,
                      std::byte* spare, Prefetcher& ahead) {
  return (word_size == 2 ? Network<uint16_t>::sort : Network<uint32_t>::sort)(words, rows, length,
                                                                              spare, ahead);
}

}  // namespace wootz::cpu::sorting::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu::sorting {

HWY_EXPORT(sort_words);

std::byte* sort_words(size_t word_size, std::byte* words, size_t rows, size_t length,
                      std::byte* spare, Prefetcher& ahead) {
  return HWY_DYNAMIC_DISPATCH(sort_words)(word_size, words, rows, length, spare, ahead);
}

}  // namespace wootz::cpu::sorting
#endif
