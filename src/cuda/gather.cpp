#include <fmt/compile.h>

#include <bit>

#include "cuda/map.h"
#include "cuda/stages.h"
#include "cuda/type_name.h"
#include "cuda/word_name.h"

namespace wootz::cuda {
namespace {

constexpr int kMaxPoints = 8;

// How many adjacent elements can move as one aligned word.
int64_t elements_per_word(const Stage& stage, const GatherStage& gather) {
  const View source(stage.inputs[0]);
  const auto varies = [](const Operand& index) { return index.strides.back() != 0; };
  if (gather.locate || source.strides.back() != 1 ||
      std::any_of(stage.inputs.begin() + 1, stage.inputs.end(), varies)) {
    return 1;
  }
  uint64_t counts = stage.shape.back();
  for (size_t axis = 0; axis + 1 < stage.shape.size(); ++axis) counts |= source.strides[axis];
  for (const GatherStage::Lookup& lookup : gather.lookups) counts |= lookup.stride;
  const uint64_t addresses = source.address | View(stage.outputs[0]).address;
  return (1 << std::countr_zero(counts * source.size | addresses | kVectorBytes)) / source.size;
}

// The strides of the same memory, with the last axis counted in words of `count` elements.
Strides in_words(Strides strides, int64_t count) {
  for (size_t axis = 0; axis + 1 < strides.size(); ++axis) strides[axis] /= count;
  return strides;
}

// Runs a plain `take` in sweeps, if its table is too large for the cache but small enough that the
// indices held at once share its lines. Returns whether it did.
bool gather_in_sweeps(Launcher& launcher, const Stage& stage, const GatherStage& gather) {
  constexpr int kThreads = 1024;
  constexpr int kItems = 44;  // As many as a thread's registers hold.
  constexpr size_t kSharedBytes = sizeof(uint32_t) * kThreads * kItems;
  constexpr int64_t kMostWordsPerIndex = 14;
  constexpr int64_t kWindowsPerCache = 6;
  const Operand& table = stage.inputs[0];
  const Operand& indices = stage.inputs[1];
  const auto [extent, stride] = gather.lookups[0];
  if (gather.locate || gather.lookups.size() > 1 || stage.shape.size() > 1 || stride != 1 ||
      table.strides[0] != 0 || indices.strides[0] != 1 || size_of(table.dtype) != 4) {
    return false;
  }
  const Launcher::Limits& limits = launcher.limits();
  const int64_t held = int64_t{limits.multiprocessors} * kThreads * kItems;
  const auto cached = static_cast<int64_t>(limits.l2_bytes / sizeof(uint32_t));
  const char* text = std::getenv("S_WINDOWS");
  const int64_t windows = text != nullptr ? std::atoi(text) : kWindowsPerCache;
  if (windows == 0) return false;
  if (limits.shared_bytes_per_block < kSharedBytes || stage.shape[0] < held ||
      stage.shape[0] > INT32_MAX || extent < cached || extent > kMostWordsPerIndex * held) {
    return false;
  }
  std::byte* pointers[] = {table.data, indices.data, stage.outputs[0].data};
  uint32_t sizes[] = {static_cast<uint32_t>(stage.shape[0]), static_cast<uint32_t>(extent),
                      static_cast<uint32_t>(cached / windows)};
  void* fault = launcher.fault(gather.caller);
  void* arguments[] = {&pointers[0], &pointers[1], &pointers[2], &sizes[0],
                       &sizes[1],    &sizes[2],    &fault};
  launch(launcher,
         {.header = "gather_sweep.cuh",
          .declarations = fmt::format(FMT_COMPILE("using Index = {};\n"), type_name(indices.dtype)),
          .parameters = "const uint32_t* table, const Index* indices, uint32_t* out, "
                        "uint32_t count, uint32_t extent, uint32_t width, Fault* fault",
          .call = fmt::format(
              FMT_COMPILE(
                  "gather_in_sweeps<{}, {}>(table, indices, out, count, extent, width, fault)"),
              kThreads, kItems),
          .resident_threads = kThreads},
         {static_cast<unsigned>(limits.multiprocessors), kThreads, kSharedBytes}, arguments);
  return true;
}

}  // namespace

void run(Launcher& launcher, const Stage& stage, const GatherStage& gather) {
  if (gather_in_sweeps(launcher, stage, gather)) return;
  const Operand& source = stage.inputs[0];
  const int64_t count = elements_per_word(stage, gather);
  Words constants{reinterpret_cast<uintptr_t>(source.data),
                  reinterpret_cast<uintptr_t>(launcher.fault(gather.caller))};
  for (const GatherStage::Lookup& lookup : gather.lookups) {
    constants.push_back(lookup.extent);
    constants.push_back(lookup.stride / count);
  }

  Walk walk(stage.shape, constants);
  walk.shape.back() /= count;
  walk.views.push_back(
      View::positions(gather.locate ? source.offset : 0, in_words(source.strides, count)));
  std::string indices;
  for (const Operand& index : std::span(stage.inputs).subspan(1)) {
    indices.append(", ").append(walk.views.emplace_back(index).type);
  }
  walk.inputs = walk.views.size();
  View& output = walk.views.emplace_back(stage.outputs[0]);
  output.size *= static_cast<int>(count);
  output.type = word_name(output.size);
  output.strides = in_words(output.strides, count);

  // One point to a pack, so that no lane past the end looks an index up.
  walk.pack(1);
  const std::string program = fmt::format(FMT_COMPILE("using Program = GatherProgram<{}, {}{}>;\n"),
                                          gather.locate, output.type, indices);
  map_in_order(launcher, {"gather.cuh", program}, walk, kMaxPoints);
}

}  // namespace wootz::cuda
