#include "cpu/interpreter.h"

#include <cstring>

namespace wootz::cpu {
namespace {

void splat(std::byte* to, const void* value, size_t size) {
  visit_size(size, [&]<class T>(T element) {
    std::memcpy(&element, value, sizeof element);
    std::fill_n(reinterpret_cast<T*>(to), kSplatBytes / sizeof element, element);
  });
}

void write_positions(std::byte* to, size_t size, const Access& access, int64_t origin,
                     int64_t count) {
  visit_size(size, [&]<class T>(T) {
    T* positions = reinterpret_cast<T*>(to);
    if (access.kind != Access::Kind::dense) {
      std::transform(access.starts.begin(), access.starts.begin() + count, positions,
                     [origin](int64_t start) { return origin + start; });
      return;
    }
    const auto first = static_cast<T>(origin);
    const auto end = static_cast<int>(count);
#pragma omp simd
    for (int i = 0; i < end; ++i) positions[i] = first + static_cast<T>(i);
  });
}

int64_t bytes_of(const Operand& operand, int64_t elements) {
  return elements * static_cast<int64_t>(size_of(operand.dtype));
}

// Whether every tile of a dense operand starts on a cache line.
bool tiles_are_aligned(const Tiling& tiling, const Operand& operand) {
  int64_t offsets = tiling.chunk < tiling.shape[tiling.axis] ? tiling.tile() : 0;
  for (int axis = 0; axis < tiling.axis; ++axis) offsets |= operand.strides[axis];
  return (offsets * size_of(operand.dtype) | reinterpret_cast<uintptr_t>(operand.data)) % 64 == 0;
}

}  // namespace

Executable::Executable(const Loop& loop, const Program& program) : tiles(loop, program) {
  if (!tiles.plain) return;
  Chain::Layout layout;
  for (const TileProgram::Transfer& load : tiles.loads) {
    const uint32_t bit = 1U << program.code[load.value].args[0];
    if (load.access.kind == Access::Kind::uniform) layout.uniform |= bit;
    if (load.access.kind == Access::Kind::dense && tiles.memory_bound) layout.prefetched |= bit;
  }
  for (size_t i = 0; i < tiles.results.size(); ++i) {
    const TileProgram::Transfer& result = tiles.results[i];
    const bool stays = result.streams && !tiles_are_aligned(tiles.tiling, *result.operand);
    if (result.access.kind != Access::Kind::dense) return;
    if (stays && tiles.values[result.value].made < 0) return;
    if (result.streams) (stays ? staged : layout.streamed) |= 1U << i;
    layout.outputs.push_back(static_cast<int>(stays ? result.value : tiles.values.size() + i));
  }
  layout.first_spill = static_cast<int>(tiles.values.size() + tiles.results.size());
  if (Chain::takes(program, layout)) chain.emplace(program, *Chain::links_of(program), layout);
}

Interpreter::Interpreter(const Executable& executable, Traffic* traffic)
    : program_(executable.tiles),
      chain_(executable.chain),
      staged_(executable.staged),
      traffic_(traffic) {
  const int spills = chain_ ? chain_->spills() : 0;
  scratch_ = allocate_host(program_.scratch_bytes + spills * Chain::kBlockBytes);
  const TileProgram& program = program_;
  for (const TileProgram::Transfer& load : program.loads) inputs_.push_back({load.operand->data});
  for (const Operand& output : program.loop.outputs) outputs_.push_back(output.data);
  for (const TileProgram::Value& value : program.values) {
    addresses_.push_back(scratch_.data() + value.scratch);
  }
  addresses_.resize(program.values.size() + program.results.size());
  for (int i = 0; i < spills; ++i) {
    addresses_.push_back(scratch_.data() + program.scratch_bytes + i * Chain::kBlockBytes);
  }
  for (size_t i = 0; i < program.program.code.size(); ++i) {
    const Instruction& instruction = program.program.code[i];
    if (instruction.op != Op::Constant) continue;
    splat(addresses_[i], &program.program.constants[instruction.args[0]],
          size_of(instruction.dtype));
  }
}

void Interpreter::locate_inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TileProgram::Transfer& load = program_.loads[i];
    const Operand& operand = *load.operand;
    if (load.counts) continue;
    inputs_[i].origin = inputs_[i].data + bytes_of(operand, place_.offset(operand));
    if (load.access.kind != Access::Kind::panel) continue;
    const size_t size = size_of(operand.dtype);
    moves_.transpose(size, scratch_.data() + program_.values[load.value].scratch,
                     panel_pitch(program_.tiling.tile() * size) / size, inputs_[i].origin,
                     load.access.starts.data(), place_.count, place_.rows);
  }
}

void Interpreter::load(int64_t row) {
  const int panel_axis = program_.tiling.panel_axis;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& [operand, access, value, counts, in_place, streams] = program_.loads[i];
    const size_t size = size_of(operand->dtype);
    const int64_t row_stride = panel_axis < 0 ? 0 : operand->strides[panel_axis];
    std::byte*& address = addresses_[value];
    if (counts) {
      write_positions(address, size, access, place_.offset(*operand) + row * row_stride,
                      place_.count);
      continue;
    }
    Input& input = inputs_[i];
    std::byte* memory = input.origin + bytes_of(*operand, row * row_stride);
    if (access.kind == Access::Kind::panel) {
      address = scratch_.data() + program_.values[value].scratch +
                row * panel_pitch(program_.tiling.tile() * size);
    } else if (access.kind == Access::Kind::dense) {
      address = memory;
      // The hardware does not foresee the next row of a panel.
      if (!program_.memory_bound || row + 1 == place_.rows) continue;
      const std::byte* ahead = memory + bytes_of(*operand, row_stride);
      for (size_t line = 0; line < place_.count * size; line += 64)
        __builtin_prefetch(ahead + line);
    } else if (memory != input.loaded || place_.count > input.count) {
      input.loaded = memory;
      input.count = place_.count;
      if (access.kind == Access::Kind::uniform) {
        splat(address, memory, size);
      } else {
        moves_.read(size, address, memory, access.runs(place_.count));
      }
    }
  }
}

void Interpreter::run_steps(int64_t count) {
  std::byte* const* addresses = addresses_.data();
  for (const TileProgram::Step& step : program_.steps) {
    const void* args[] = {addresses[step.args[0]], addresses[step.args[1]],
                          addresses[step.args[2]]};
    step.kernel(addresses[step.out], args, step.uniform, count);
    if (traffic_ != nullptr) traffic_->advance(count * Traffic::kLoopCost);
  }
}

void Interpreter::store_tile() {
  std::byte* const* outputs = &addresses_[program_.values.size()];
  const int64_t done = chain_ ? place_.count & -chain_->block() : 0;
  if (chain_ && done > 0) chain_->run(addresses_.data(), done, traffic_);
  for (size_t i = 0; done > 0 && i < program_.results.size(); ++i) {
    const TileProgram::Transfer& result = program_.results[i];
    if ((staged_ >> i & 1) == 0) continue;
    moves_.stream(outputs[i], addresses_[result.value], bytes_of(*result.operand, done));
  }
  const int64_t count = place_.count - done;
  if (count == 0) return;
  const auto skip_inputs = [this](int64_t elements) {
    for (const TileProgram::Transfer& load : program_.loads) {
      if (!program_.values[load.value].uniform)
        addresses_[load.value] += bytes_of(*load.operand, elements);
    }
  };
  if (done > 0) skip_inputs(done);
  for (size_t i = 0; i < program_.results.size(); ++i) {
    const TileProgram::Transfer& result = program_.results[i];
    if (result.in_place) addresses_[result.value] = outputs[i] + bytes_of(*result.operand, done);
  }
  run_steps(count);
  for (size_t i = 0; i < program_.results.size(); ++i) {
    const auto& [output, access, value, counts, in_place, streams] = program_.results[i];
    std::byte* memory = outputs[i] + bytes_of(*output, done);
    if (streams) {
      moves_.stream(memory, addresses_[value], bytes_of(*output, count));
    } else if (!in_place) {
      moves_.write(size_of(output->dtype), memory, addresses_[value], access.runs(count));
    }
  }
  if (done > 0) skip_inputs(-done);
}

void Interpreter::store(int64_t first, int64_t last) {
  const Tiling& tiling = program_.tiling;
  std::byte** outputs = &addresses_[program_.values.size()];
  tiling.seek(first, place_);
  for (int64_t item = first; item < last; ++item, tiling.advance(place_)) {
    locate_inputs();
    for (int64_t row = 0; row < place_.rows; ++row) {
      load(row);
      for (size_t i = 0; i < program_.results.size(); ++i) {
        const Operand& output = *program_.results[i].operand;
        outputs[i] = row == 0 ? outputs_[i] + bytes_of(output, place_.offset(output))
                              : outputs[i] + bytes_of(output, output.strides[tiling.panel_axis]);
      }
      store_tile();
    }
  }
  if (program_.memory_bound) moves_.end_streams();
}

void Interpreter::store_range(int64_t begin, int64_t end) {
  for (; begin < end; begin += place_.count) {
    program_.tiling.seek(begin, end, place_);
    locate_inputs();
    load(0);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      addresses_[program_.values.size() + i] =
          outputs_[i] + bytes_of(program_.loop.outputs[i], begin);
    }
    store_tile();
  }
}

}  // namespace wootz::cpu
