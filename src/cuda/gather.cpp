#include <fmt/compile.h>

#include <bit>

#include "cuda/map.h"
#include "cuda/stages.h"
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

}  // namespace

void run(Launcher& launcher, const Stage& stage, const GatherStage& gather) {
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
