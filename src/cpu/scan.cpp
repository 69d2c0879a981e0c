#include "core/threads.h"
#include "cpu/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/fold_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wootz::cpu::HWY_NAMESPACE {

constexpr int64_t kTaskElements = 1 << 15;
constexpr int64_t kColumns = 1024;
constexpr int64_t kFewColumns = 8;
constexpr int64_t kEnoughPieces = 8;  // To share among threads without cutting the scanned axis.

inline int64_t strip_width(int64_t inner) {
  const int64_t strips = std::max(ceil_div(inner, kColumns), inner >= 1024 ? kEnoughPieces : 1);
  return ceil_div(inner, strips);
}

// A float32 running sum would stop growing at 2^24, and a product of neighbours could overflow
// where the running one does not, so both are carried in double.
template <Op op, class T>
using Carry = If<!kIsExtreme<op> && kIs<T, float>, double, T>;

// Scans the whole vectors of a run, each in as many steps as its width has bits. The carry is the
// only dependency between them. Sums and products of float64 are left in their order, in which
// sums of positive values never fall.
template <Op op, class T, class Total = Carry<op, T>, class L = FoldLanes<op, Total>,
          bool = (L::kWidth > 1) && (kIsExtreme<op> || !kIs<T, double>)>
struct Prefixes {
  explicit Prefixes(Scan /*scan*/) {}
  template <bool writes>
  int64_t run(const T* /*in*/, T* /*out*/, int64_t /*count*/, Total& /*running*/) const {
    return 0;
  }
};

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
template <Op op, class T, class Total, class L>
class Prefixes<op, T, Total, L, true> {
 public:
  explicit Prefixes(Scan scan) : scan_(scan) {
    hwy::MakeSigned<Total> lanes[kWidth];
    for (int step = 0; step < kSteps; ++step) {
      const int shift = 1 << step;
      for (int i = 0; i < kWidth; ++i)
        lanes[i] = (scan.reverse ? i + shift : i - shift) & (kWidth - 1);
      earlier_[step] = hn::SetTableIndices(Tag<Total>(), lanes);
      leading_[step] = scan.reverse ? hn::Not(L::first(kWidth - shift)) : L::first(shift);
    }
    std::fill_n(lanes, kWidth, scan.reverse ? 0 : kWidth - 1);
    latest_ = hn::SetTableIndices(Tag<Total>(), lanes);
  }

  /// `in` and `out` are at the first element in the scan's order. Returns how many it has done.
  template <bool writes>
  HWY_INLINE int64_t run(const T* in, T* out, int64_t count, Total& running) const {
    const int64_t step = scan_.reverse ? -kWidth : kWidth;
    const bool inclusive = scan_.inclusive;
    auto carry = hn::Set(Tag<Total>(), running);
    int64_t at = scan_.reverse ? 1 - kWidth : 0;
    for (int64_t left = count / kWidth; left > 0; --left, at += step) {
      auto lanes = load<Total>(in + at).raw;
#pragma GCC unroll 4
      for (int i = 0; i < kSteps; ++i) {
        lanes = hn::IfThenElse(leading_[i], lanes,
                               L::combine(hn::TableLookupLanes(lanes, earlier_[i]), lanes));
      }
      if constexpr (writes) {
        auto result = L::combine(carry, lanes);
        if (!inclusive) {
          result = hn::IfThenElse(leading_[0], carry, hn::TableLookupLanes(result, earlier_[0]));
        }
        store(Vec<Total>(result), out + at);
      }
      carry = L::combine(carry, hn::TableLookupLanes(lanes, latest_));
    }
    running = hn::GetLane(carry);
    return count / kWidth * kWidth;
  }

 private:
  static constexpr int kWidth = L::kWidth;
  static constexpr int kSteps = std::countr_zero(L::kWidth);
  using Indices =
      decltype(hn::SetTableIndices(Tag<Total>(), std::declval<hwy::MakeSigned<Total>*>()));

  Scan scan_;
  Indices earlier_[kSteps];
  typename L::M leading_[kSteps];  // The lanes with nothing that much earlier.
  Indices latest_;
};
#endif

// A piece is up to kColumns columns of a segment of the scanned axis. When that axis is long, a
// first pass totals each piece, so that the second can run them all at once.
template <Op op, class T>
class Scanner {
  using Formula = FoldFormula<op>;
  using Total = Carry<op, T>;

 public:
  Scanner(const Stage& stage, Scan scan)
      : scan_(scan),
        in_(reinterpret_cast<const T*>(stage.inputs[0].data)),
        out_(reinterpret_cast<T*>(stage.outputs[0].data)),
        outer_(stage.shape[0]),
        length_(stage.shape[1]),
        inner_(stage.shape[2]),
        width_(strip_width(inner_)),
        strips_(ceil_div(inner_, width_)),
        rows_(outer_ * strips_ >= kEnoughPieces ? length_
                                                : std::min(length_, 2 * kTaskElements / width_)),
        segments_(ceil_div(length_, rows_)) {}

  void run() {
    if (segments_ > 1) {
      starts_ = allocate_host(outer_ * strips_ * segments_ * width_ * sizeof(Total));
      for_each_piece<false>();
      accumulate_totals();
    }
    for_each_piece<true>();
  }

 private:
  template <bool writes>
  void for_each_piece() const {
    parallel_ranges(outer_ * strips_ * segments_, ceil_div(kTaskElements, rows_ * width_),
                    [this](int64_t begin, int64_t end, int /*thread*/) HWY_ATTR {
                      if (inner_ == 1) return run_rows<writes>(begin, end);
                      for (int64_t piece = begin; piece < end; ++piece) run_columns<writes>(piece);
                    });
  }

  void accumulate_totals() const {
    for (int64_t line = 0; line < outer_ * strips_ * width_; ++line) {
      Total* totals = starts_.data<Total>() + line / width_ * segments_ * width_ + line % width_;
      Total running = scalar::identity<Formula, Total>();
      for (int64_t segment = 0; segment < segments_; ++segment, totals += width_) {
        running = scalar::apply<Formula>(running, std::exchange(*totals, running));
      }
    }
  }

  template <bool writes>
  static HWY_INLINE Total advance(Total before, const T* in, T* out, bool inclusive) {
    const Total after = scalar::apply<Formula>(before, scalar::cast<Total>(*in));
    if constexpr (writes) *out = scalar::cast<T>(inclusive ? after : before);
    return after;
  }

  template <bool writes>
  HWY_NOINLINE HWY_FLATTEN void run_rows(int64_t begin, int64_t end) const {
    const Prefixes<op, T> prefixes(scan_);
    const int64_t step = scan_.reverse ? -1 : 1;
    const bool inclusive = scan_.inclusive;
    Total* starts = starts_.data<Total>();
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t row = segments_ == 1 ? piece : piece / segments_;
      const int64_t first = (piece - row * segments_) * rows_;
      const int64_t count = std::min(rows_, length_ - first);
      const int64_t at = row * length_ + (scan_.reverse ? length_ - 1 - first : first);
      const T* in = in_ + at;
      T* out = out_ + at;
      Total running =
          writes && starts != nullptr ? starts[piece] : scalar::identity<Formula, Total>();
      for (int64_t i = prefixes.template run<writes>(in, out, count, running); i < count; ++i) {
        running = advance<writes>(running, in + i * step, out + i * step, inclusive);
      }
      if constexpr (!writes) starts[piece] = running;
    }
  }

  template <bool writes>
  HWY_NOINLINE HWY_FLATTEN void run_columns(int64_t piece) const {
    const int64_t first = piece % segments_ * rows_;
    const int64_t rows = std::min(rows_, length_ - first);
    const int64_t column = piece / segments_ % strips_ * width_;
    const int64_t width = std::min(width_, inner_ - column);
    const int64_t step = scan_.reverse ? -inner_ : inner_;
    const int64_t row = scan_.reverse ? length_ - 1 - first : first;
    const int64_t at = (piece / segments_ / strips_ * length_ + row) * inner_ + column;
    Total* start = segments_ > 1 ? starts_.data<Total>() + piece * width_ : nullptr;
    Total running[kColumns];
    for (int64_t i = 0; i < width_; ++i) {
      running[i] = writes && start != nullptr ? start[i] : scalar::identity<Formula, Total>();
    }
    // An exclusive scan is an inclusive one whose input lags by a line.
    const T* in = in_ + at;
    T* out = out_ + at;
    const bool lags = writes && !scan_.inclusive;
    if (lags) {
      std::transform(running, running + width, out, scalar::cast<T, Total>);
      out += step;
    }
    const int64_t lines = lags ? rows - 1 : rows;
    for (int64_t i = 0; width < kFewColumns && i < width; ++i) {  // Each stays in a register.
      Total total = running[i];
      for (int64_t line = 0, to = i; line < lines; ++line, to += step) {
        total = advance<writes>(total, in + to, out + to, true);
      }
      running[i] = total;
    }
    for (int64_t line = 0; width >= kFewColumns && line < lines; ++line, in += step, out += step) {
      // The hardware does not foresee the next line of a strip.
      for (int64_t i = 0; strips_ > 1 && i < width; i += 64 / sizeof(T)) {
        __builtin_prefetch(in + 2 * step + i);
        if constexpr (writes) __builtin_prefetch(out + 2 * step + i);
      }
#pragma omp simd
      for (int64_t i = 0; i < width; ++i)
        running[i] = advance<writes>(running[i], in + i, out + i, true);
    }
    if constexpr (!writes) std::copy_n(running, width_, start);
  }

  const Scan scan_;
  const T* const in_;
  T* const out_;
  const int64_t outer_;
  const int64_t length_;
  const int64_t inner_;
  const int64_t width_;
  const int64_t strips_;
  const int64_t rows_;
  const int64_t segments_;
  Memory starts_;  // For each piece and column, the fold of all that comes before it.
};

void run_scan(const Stage& stage, Scan scan) {
  visit_fold(scan.op, stage.outputs[0].dtype, [&]<Op op, class T>() {
    if constexpr (sizeof(T) >= 4 || kIs<T, bool>) Scanner<op, T>(stage, scan).run();
  });
}

}  // namespace wootz::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wootz::cpu {

HWY_EXPORT(run_scan);

void run(const Stage& stage, const ScanStage& scan) {
  HWY_DYNAMIC_DISPATCH(run_scan)(stage, scan.scan);
}

}  // namespace wootz::cpu
#endif
