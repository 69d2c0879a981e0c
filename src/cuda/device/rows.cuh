#pragma once

#include "cuda/device/mailbox.cuh"
#include "cuda/device/row_view.cuh"

// The passes of the row kernel. An operand of a pass is a Cursor, or one of the two types below.
namespace wootz::cuda {

/// A value that there is one of in a row. Each of the row's threads has it.
template <class T, class Share>
struct PerRow {
  __forceinline__ auto pack(int /*step*/) const {
    Pack<T, Share::kLanes> pack;
#pragma unroll
    for (T& lane : pack.values) lane = value;
    return pack;
  }

  T value;
};

/// A thread's share of a row, in registers.
template <class T, class Share>
struct PerPoint {
  __forceinline__ auto& pack(int step) { return packs[step]; }

  /// Asks for every pack before it waits for one.
  __forceinline__ void load(const auto& cursor) {
#pragma unroll
    for (int step = 0; step < Share::kSteps; ++step) packs[step] = cursor.pack(step);
    if constexpr (Share::kSplit) cursor.prefetch();
  }

  Pack<T, Share::kLanes> packs[Share::kSteps];
};

/// The packs are the inputs', and then the outputs'.
template <class Program, class Share>
__forceinline__ void map_step(const Share& /*share*/, const uint64_t* constants, auto&&... packs) {
#pragma unroll
  for (int lane = 0; lane < Share::kLanes; ++lane) Program::run(constants, packs.values[lane]...);
}

template <class Program, class Fold, class T, class Share>
__forceinline__ void fold_step(const Share& share, int step, auto& partial,
                               const uint64_t* constants, auto&&... packs) {
  Pack<T, Share::kLanes> terms;
  map_step<Program>(share, constants, packs..., terms);
  auto next = partial;
#pragma unroll
  for (int lane = 0; lane < Share::kLanes; ++lane) {
    next = Fold::add(next, terms.values[lane], share.first + step * share.stride + lane);
  }
  if (step < share.steps) partial = next;
}

/// Merges the totals of each `threads` threads in a fixed order, and gives the outcome to them all.
/// The whole block calls it. Each `call` has shared memory of its own, which saves a barrier.
template <class Fold, int call, int team, class Total>
__forceinline__ Total merge_threads(int threads, Total total) {
  const unsigned thread = threadIdx.x;
  if (team == 1) return total;
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    if (team == 32 || distance < threads)
      total = Fold::merge(total, shuffle(total, thread ^ distance));
  }
  if (team != 32 || threads == 32) return shuffle(total, thread & -threads);

  __shared__ Total totals[kRowThreads / 32];
  if (thread % 32 == 0) totals[thread / 32] = total;
  __syncthreads();
  const Total* warps = totals + (thread & -threads) / 32;
  total = Fold::merge(warps[0], warps[1]);
#pragma unroll
  for (int warp = 2; warp < kRowThreads / 32; warp += 2) {
    if (warp * 32 >= threads) break;
    total = Fold::merge(total, Fold::merge(warps[warp], warps[warp + 1]));
  }
  return total;
}

/// Ends the stage's fold number `number`. The parts of a split row exchange their totals, so they
/// must all be running at once; but if no later pass needs the others, only the last part waits.
template <class Fold, class Result, int number, bool last, class Share>
__forceinline__ Result finish_fold(const Share& share, typename Fold::Partial partial) {
  auto total = merge_threads<Fold, 2 * number, Share::kTeam>(share.threads, Fold::widen(partial));

  if constexpr (Share::kSplit) {
    const RowLayout& layout = share.layout;
    const auto mailbox = [&](int part) {
      const int64_t slot = (int64_t{share.row} * layout.folds + number) * layout.parts + part;
      return reinterpret_cast<Mailbox<decltype(total)>*>(layout.mail.boxes +
                                                         slot * 2 * kLargestTotal);
    };
    if (share.rank == 0) mailbox(share.part)->post(layout.mail, total);
    if (!last || share.part == layout.parts - 1) {
      total =
          share.rank < layout.parts ? mailbox(share.rank)->await(layout.mail) : empty_total<Fold>();
      total = merge_threads<Fold, 2 * number + 1, 32>(kRowThreads, total);
    }
  }
  return scalar::cast<Result>(Fold::result(total));
}

}  // namespace wootz::cuda
