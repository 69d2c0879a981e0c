#include "core/threads.h"
#include "cpu/fold_types.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kTaskElements = 1 << 15;
constexpr int64_t kColumns = 256;
// A float32 running sum would stop growing at 2^24, so it is carried in double.
template <class Formula, class T>
using Carry = scalar::If<scalar::kIs<Formula, scalar::Add> && scalar::kIs<T, float>, double, T>;

// A piece is up to kColumns columns of a segment of the scanned axis. When that axis is long, a
// first pass totals each piece, so that the second can run them all at once.
template <class Formula, class T>
class Scanner {
  using Total = Carry<Formula, T>;

 public:
  Scanner(const Stage& stage, Scan scan)
      : scan_(scan),
        in_(reinterpret_cast<const T*>(stage.inputs[0].data)),
        out_(reinterpret_cast<T*>(stage.outputs[0].data)),
        outer_(stage.shape[0]),
        length_(stage.shape[1]),
        inner_(stage.shape[2]),
        width_(std::min(inner_, kColumns)),
        strips_(ceil_div(inner_, width_)),
        rows_(outer_ * strips_ >= 32 ? length_ : std::min(length_, kTaskElements / width_)),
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
                    [this](int64_t begin, int64_t end, int /*thread*/) {
                      for (int64_t piece = begin; piece < end; ++piece) run_piece<writes>(piece);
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
  void run_piece(int64_t piece) const {
    const int64_t first = piece % segments_ * rows_;
    const int64_t rows = std::min(rows_, length_ - first);
    const int64_t column = piece / segments_ % strips_ * width_;
    const int64_t width = std::min(width_, inner_ - column);
    const int64_t step = scan_.reverse ? -inner_ : inner_;
    const int64_t row = scan_.reverse ? length_ - 1 - first : first;
    int64_t at = (piece / segments_ / strips_ * length_ + row) * inner_ + column;
    Total* start = segments_ > 1 ? starts_.data<Total>() + piece * width_ : nullptr;
    const auto advance = [in = in_, out = out_, inclusive = scan_.inclusive](Total before,
                                                                             int64_t i) {
      const Total after = scalar::apply<Formula>(before, scalar::cast<Total>(in[i]));
      if constexpr (writes) out[i] = scalar::cast<T>(inclusive ? after : before);
      return after;
    };
    const auto initial = [&](int64_t i) {
      return writes && start != nullptr ? start[i] : scalar::identity<Formula, Total>();
    };
    if (width_ == 1) {
      Total running = initial(0);
      for (int64_t i = 0; i < rows; ++i, at += step) running = advance(running, at);
      if constexpr (!writes) *start = running;
      return;
    }
    Total running[kColumns];
    for (int64_t i = 0; i < width_; ++i) running[i] = initial(i);
    for (int64_t done = 0; done < rows; ++done, at += step) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) running[i] = advance(running[i], at + i);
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

}  // namespace

void run(const Stage& stage, const ScanStage& scan) {
  visit_fold(scan.scan.op, stage.outputs[0].dtype, [&]<class Formula, class T>(Formula, T) {
    Scanner<Formula, T>(stage, scan.scan).run();
  });
}

}  // namespace wootz::cpu
