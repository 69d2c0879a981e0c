#pragma once

#include "cuda/launcher.h"
#include "plan/stage.h"

// One entry point for each kind of stage.
namespace wootz::cuda {

void run(Launcher& launcher, const Stage& stage, const MapStage& map);
void run(Launcher& launcher, const Stage& stage, const ReduceStage& reduce);
void run(Launcher& launcher, const Stage& stage, const RowStage& rows);
void run(Launcher& launcher, const Stage& stage, const ScanStage& scan);
void run(Launcher& launcher, const Stage& stage, const GatherStage& gather);
void run(Launcher& launcher, const Stage& stage, const ScatterStage& scatter);
void run(Launcher& launcher, const Stage& stage, const SortStage& sort);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call);

void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Matmul& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Convolution& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Fourier& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Hadamard& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Factor& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const RandomBits& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Compact& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Search& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Splice& work);
void run(Launcher& launcher, const Stage& stage, const RoutineStage& call, const Read& work);

inline void run(Launcher& launcher, const Stage& stage) {
  std::visit([&](const auto& work) { run(launcher, stage, work); }, stage.work);
}

}  // namespace wootz::cuda
