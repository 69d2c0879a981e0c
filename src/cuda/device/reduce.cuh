#pragma once

#include "cuda/device/mailbox.cuh"
#include "cuda/device/reduction.cuh"
#include "cuda/device/walk.cuh"

namespace wootz::cuda {

/// The `folds` adjacent folds that a thread works on.
template <class Index, int folds>
struct Share {
  __forceinline__ explicit Share(const Reduction& reduction)
      : reduction(reduction), place(reduction.width_bits, reduction.height_bits) {
    const Index strip = Index(blockIdx.x) * place.depth + place.z;
    outer = reduction.strips.divide(strip);
    inner = ((strip - outer * Index(reduction.strips.extent)) * place.width + place.x) * folds;
    begin = Index(blockIdx.y) * Index(reduction.part_length);
    active = outer < Index(reduction.outer) && inner < Index(reduction.inner);
    end = active ? begin + min(Index(reduction.part_length), Index(reduction.length) - begin) : 0;
  }

  __forceinline__ Index index(Index position) const {
    return (outer * Index(reduction.length) + position) * Index(reduction.inner) + inner;
  }

  /// Merges the threads' totals of one fold, and stores the outcome. The whole block calls it.
  template <class Fold, class Result, bool mails, class Total>
  __forceinline__ void finish(int fold, Total total) const {
    const auto slot = [&](int parts, int part) {
      return (outer * parts + part) * Index(reduction.inner) + inner + fold;
    };
    const bool leads = active && place.y == 0;
    total = merge_column<Fold>(place, total).all;
    if constexpr (mails) {
      // The last part waits only for lower blocks, which have started before it, and for itself.
      auto* boxes = reinterpret_cast<Mailbox<Total>*>(reduction.mail.boxes);
      if (leads) boxes[slot(gridDim.y, blockIdx.y)].post(reduction.mail, total);
      if (blockIdx.y != gridDim.y - 1) return;
      total = empty_total<Fold>();
      for (int part = place.y; active && part < gridDim.y; part += place.height) {
        total = Fold::merge(total, boxes[slot(gridDim.y, part)].await(reduction.mail));
      }
      total = merge_column<Fold>(place, total).all;
    }
    if (!leads) return;
    if (!mails && gridDim.y > 1) {
      static_cast<Total*>(reduction.destination)[slot(gridDim.y, blockIdx.y)] = total;
    } else {
      static_cast<Result*>(reduction.destination)[slot(1, 0)] =
          scalar::cast<Result>(Fold::result(total));
    }
  }

  const Reduction& reduction;
  Place place;
  Index outer, inner;
  Index begin, end;
  bool active;
};

/// Folds the program's result, which is the walk's one output and is never stored. A pack lies
/// along the length, or with `columns` across adjacent folds. The order of the fold does not depend
/// on `packs`, the number that a thread loads at once.
template <class Program, class Fold, class Result, bool columns, int packs, bool mails, class Walk>
__forceinline__ void reduce(const Walk& walk, const Reduction& reduction) {
  using Index = typename Walk::Index;
  constexpr int kLanes = Walk::kLanes;
  constexpr int kFolds = columns ? kLanes : 1;
  constexpr int kAlong = columns ? 1 : kLanes;
  const Share<Index, kFolds> share(reduction);
  const Index step = share.place.height * kAlong;

  typename Fold::Total totals[kFolds];
#pragma unroll
  for (auto& total : totals) total = empty_total<Fold>();

  // Packs are aligned in the whole stage, so the first may begin before the row or part does.
  const Index start = share.begin - share.index(share.begin) % kAlong;
  for (Index position = start + share.place.y * kAlong; share.active && position < share.end;) {
    typename Fold::Partial partials[kFolds];
#pragma unroll
    for (auto& partial : partials) partial = Fold::start();
#pragma unroll 1
    for (int run = 0; run < kReduceRun && position < share.end; run += packs) {
      typename Walk::template Values<packs> values;
#pragma unroll
      for (int pack = 0; pack < packs; ++pack) {
        const Index at = position + pack * step;
        const Index index = share.index(at < share.end ? at : position);
        values.each_input([&](auto input) { walk.load(input, index, values.at(input, pack)); });
      }
      values.template compute<Program>(walk.constants);
      values.each_output([&](auto output) {
#pragma unroll
        for (int pack = 0; pack < packs; ++pack) {
          const Index first = position + pack * step;
          const auto add_lanes = [&](auto inside) {
#pragma unroll
            for (int lane = 0; lane < kLanes; ++lane) {
              const Index at = first + lane % kAlong;
              auto& partial = partials[lane % kFolds];
              const auto next = Fold::add(partial, values.at(output, pack).values[lane], at);
              if (inside(at)) partial = next;
            }
          };
          if (kAlong == 1) {
            add_lanes([&](Index at) { return at < share.end; });
          } else if (first >= share.begin && first + kAlong <= share.end) {
            add_lanes([](Index) { return true; });
          } else if (first < share.end) {
            add_lanes([&](Index at) { return at >= share.begin && at < share.end; });
          }
        }
      });
      position += packs * step;
    }
#pragma unroll
    for (int fold = 0; fold < kFolds; ++fold) {
      totals[fold] = Fold::merge(totals[fold], Fold::widen(partials[fold]));
    }
  }
#pragma unroll
  for (int fold = 0; fold < kFolds; ++fold)
    share.template finish<Fold, Result, mails>(fold, totals[fold]);
}

/// The second pass of a reduction that was split: folds the parts' totals.
template <class Fold, class Result>
__forceinline__ void merge_parts(const void* parts, const Reduction& reduction) {
  const Share<int, 1> share(reduction);
  auto total = empty_total<Fold>();
#pragma unroll 8
  for (int part = share.place.y; part < share.end; part += share.place.height) {
    total = Fold::merge(total, static_cast<const typename Fold::Total*>(parts)[share.index(part)]);
  }
  share.template finish<Fold, Result, false>(0, total);
}

}  // namespace wootz::cuda
