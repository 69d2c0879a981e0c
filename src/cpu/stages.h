#pragma once

#include "plan/stage.h"

// One entry point for each kind of stage.
namespace wootz::cpu {

void run(const Stage& stage, const MapStage& map);
void run(const Stage& stage, const ReduceStage& reduce);
void run(const Stage& stage, const RowStage& rows);
void run(const Stage& stage, const ScanStage& scan);
void run(const Stage& stage, const GatherStage& gather);
void run(const Stage& stage, const ScatterStage& scatter);
void run(const Stage& stage, const SortStage& sort);
void run(const Stage& stage, const RoutineStage& call);

void run(const Stage& stage, const RoutineStage& call, const Matmul& work);
void run(const Stage& stage, const RoutineStage& call, const Convolution& work);
void run(const Stage& stage, const RoutineStage& call, const Fourier& work);
void run(const Stage& stage, const RoutineStage& call, const Hadamard& work);
void run(const Stage& stage, const RoutineStage& call, const Factor& work);
void run(const Stage& stage, const RoutineStage& call, const RandomBits& work);
void run(const Stage& stage, const RoutineStage& call, const Compact& work);
void run(const Stage& stage, const RoutineStage& call, const Search& work);
void run(const Stage& stage, const RoutineStage& call, const Read& work);
void run(const Stage& stage, const RoutineStage& call, const Splice& work);

}  // namespace wootz::cpu
