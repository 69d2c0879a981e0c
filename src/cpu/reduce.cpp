#include "cpu/stages.h"
#include "cpu/terms.h"

namespace wootz::cpu {
namespace {

constexpr int64_t kTaskElements = 1 << 16;
constexpr int64_t kStripBytes = 8192;

// The most values that one accumulator takes in turn. Folding in a tree bounds the rounding error.
constexpr int64_t kFanIn = 64;

// One level of a reduction's tree, which folds [outer, length, inner] to [outer, segments, inner].
// The order depends on that shape alone, and so not on what was fused into the terms.
class Level {
 public:
  Level(const Terms& terms, int64_t outer, int64_t length, int64_t inner)
      : folds_(terms.folds()),
        terms_(terms),
        size_(size_of(terms.dtype())),
        outer_(outer),
        length_(length),
        inner_(inner),
        segment_(std::min(length, inner == 1 ? terms.segment() : column_segment(inner))),
        segments_(ceil_div(length, segment_)) {}

  // Folds this level and those above it. Positions, if wanted, are of type P.
  template <class P>
  void run(std::byte* out, P* positions) const {
    if constexpr (sizeof(P) == 4) {
      if (segments_ == 1) return fold(out, positions);
    }
    const int64_t count = outer_ * segments_ * inner_;
    const Memory partials = allocate_host(count * size_);
    const Memory offsets =
        positions != nullptr && inner_ > 1 ? allocate_host(count * sizeof(uint32_t)) : Memory();
    fold(partials.data(), offsets.data<uint32_t>());
    const Terms terms(terms_, partials.data(), segments_);
    const Memory winners =
        positions != nullptr ? allocate_host(outer_ * inner_ * sizeof(uint32_t)) : Memory();
    Level(terms, outer_, segments_, inner_).run(out, winners.data<uint32_t>());
    if (positions != nullptr)
      locate(positions, out, winners.data<uint32_t>(), offsets.data<uint32_t>());
  }

 private:
  static int64_t column_segment(int64_t inner) {
    if (inner >= static_cast<int64_t>(kNarrowColumns)) return kFanIn;
    return 16 * std::min(kFanIn, Terms::kBatch / 16 / inner);
  }

  // Calls `body(reader, first, last)` for ranges of `count` pieces, of about `elements` terms each.
  template <class Body>
  void share(int64_t count, int64_t elements, Body&& body) const {
    const int64_t grain = ceil_div(kTaskElements, elements);
    for_each_task<Terms::Reader>(terms_, ceil_div(count, grain),
                                 [&](Terms::Reader& reader, int64_t task) {
                                   body(reader, task * grain, std::min(count, (task + 1) * grain));
                                 });
  }

  void fold(std::byte* out, uint32_t* where) const {
    const auto from = [where](int64_t i) { return where != nullptr ? where + i : nullptr; };
    if (inner_ == 1) {
      return share(outer_ * segments_, segment_,
                   [&](Terms::Reader& reader, int64_t first, int64_t last) {
                     reader.fold_rows(first, last, out + first * size_, from(first));
                   });
    }
    const int64_t even = ceil_div(inner_, ceil_div(inner_ * size_, kStripBytes));
    const int64_t strip = std::min(inner_, ceil_div(even, 64) * 64);
    const int64_t strips = ceil_div(inner_, strip);
    if (segments_ == 1 && length_ * inner_ <= Terms::kBatch) return fold_blocks(out, where);
    share(outer_ * segments_ * strips, segment_ * strip,
          [&](Terms::Reader& reader, int64_t first, int64_t last) {
            for (int64_t piece = first; piece < last; ++piece) {
              const int64_t partial = piece / strips;
              const int64_t line = partial % segments_ * segment_;
              const int64_t column = piece % strips * strip;
              const int64_t to = partial * inner_ + column;
              fold_strip(reader, (partial / segments_ * length_ + line) * inner_ + column,
                         std::min(segment_, length_ - line), std::min(strip, inner_ - column),
                         out + to * size_, from(to));
            }
          });
  }

  void fold_strip(Terms::Reader& reader, int64_t start, int64_t lines, int64_t width,
                  std::byte* out, uint32_t* where) const {
    const int64_t at_once = terms_.map() == nullptr ? lines
                            : width == inner_       ? Terms::kBatch / width
                                                    : 1;
    for (int64_t line = 0; line < lines; line += at_once) {
      const int64_t count = std::min(at_once, lines - line);
      fold_lines(out, where, reader.read(start + line * inner_, (count - 1) * inner_ + width),
                 count, width, line);
    }
  }

  // For small blocks of [length, inner], several of which are read at once.
  void fold_blocks(std::byte* out, uint32_t* where) const {
    const int64_t block = length_ * inner_;
    const int64_t at_once = Terms::kBatch / block;
    share(outer_, block, [&](Terms::Reader& reader, int64_t first, int64_t last) {
      for (int64_t o = first; o < last;) {
        const int64_t end = std::min(last, o + at_once);
        for (const std::byte* in = reader.read(o * block, (end - o) * block); o < end; ++o) {
          fold_lines(out + o * inner_ * size_, where != nullptr ? where + o * inner_ : nullptr, in,
                     length_, inner_, 0);
          in += block * size_;
        }
      }
    });
  }

  void fold_lines(std::byte* out, uint32_t* where, const std::byte* in, int64_t lines,
                  int64_t width, int64_t first) const {
    if (where == nullptr) return folds_.columns(out, in, lines, width, inner_, first);
    folds_.track(where, out, in, lines, width, inner_, first);
  }

  // Finds each extreme in the segment that has it. That of a row is searched only now.
  template <class P>
  void locate(P* positions, const std::byte* extremes, const uint32_t* winners,
              const uint32_t* offsets) const {
    share(outer_, inner_ == 1 ? segment_ : inner_,
          [&](Terms::Reader& reader, int64_t first, int64_t last) {
            for (int64_t o = first; o < last; ++o) {
              for (int64_t i = 0, to = o * inner_; i < inner_; ++i, ++to) {
                const int64_t start = winners[to] * segment_;
                uint32_t offset = 0;
                if (inner_ == 1) {
                  const int64_t count = std::min(segment_, length_ - start);
                  folds_.find(&offset, extremes + o * size_,
                              reader.read(o * length_ + start, count), 1, count);
                } else {
                  offset = offsets[(o * segments_ + winners[to]) * inner_ + i];
                }
                positions[to] = start + offset;
              }
            }
          });
  }

  const Folds& folds_;
  const Terms& terms_;
  const int64_t size_;
  const int64_t outer_;
  const int64_t length_;
  const int64_t inner_;
  const int64_t segment_;
  const int64_t segments_;
};

}  // namespace

void run(const Stage& stage, const ReduceStage& reduce) {
  const Terms terms(stage.shape, stage.inputs, reduce.program, reduce.reduce,
                    reduce.inner == 1 ? reduce.length : 0);
  const Level level(terms, reduce.outer, reduce.length, reduce.inner);
  const Operand& output = stage.outputs[0];
  if (!reduce.reduce.position && terms.dtype() == output.dtype) {
    return level.run<uint32_t>(output.data, nullptr);
  }
  const int64_t count = reduce.outer * reduce.inner;
  const Memory values = allocate_host(count * size_of(terms.dtype()));
  if (!reduce.reduce.position) {
    level.run<uint32_t>(values.data(), nullptr);
    convert(values.data(), terms.dtype(), output.data, output.dtype, count);
  } else if (output.dtype == uint32) {
    level.run(values.data(), reinterpret_cast<uint32_t*>(output.data));
  } else {
    level.run(values.data(), reinterpret_cast<uint64_t*>(output.data));
  }
}

}  // namespace wootz::cpu
