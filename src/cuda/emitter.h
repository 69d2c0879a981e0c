#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "cuda/device/divisor.cuh"
#include "cuda/launcher.h"
#include "plan/stage.h"

// The text of generated kernels. All that is not a program is a template in src/cuda/device/.
namespace wootz::cuda {

/// Part of a kernel's arguments, laid out as the device reads it.
using Words = SmallVector<uint64_t, 64>;

inline void append(Words& words, const Divisor& divisor) {
  for (const uint64_t word : std::bit_cast<std::array<uint64_t, 3>>(divisor)) words.push_back(word);
}

/// What the program's source reads as `constants`: its own, and then the divisors made from them.
Words constants_of(const Program& program);

/// How many points a thread may compute in straight-line code, so that the kernel's size and its
/// compile time stay bounded. A power of two.
int affordable_points(const Program& program);

/// A struct whose `run(constants, inputs..., outputs&...)` computes one point. `steady` has a bit
/// for each input that is the same at many of a thread's points.
std::string program_source(std::string_view name, const Program& program, size_t inputs,
                           bool inlined, uint32_t steady);

/// Registers are rationed so that `resident_blocks` of up to `threads` threads fit a
/// multiprocessor.
std::string kernel_source(std::string_view header, std::string_view declarations, unsigned threads,
                          unsigned resident_blocks, std::string_view parameters,
                          std::string_view body);

/// Adds to the key of a kernel.
template <class T, size_t N>
void append_bytes(std::string& key, const SmallVector<T, N>& items) {
  static_assert(std::has_unique_object_representations_v<T>);
  const size_t count = items.size();
  key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  key.append(reinterpret_cast<const char*>(items.data()), count * sizeof(T));
}

/// A kernel whose body is one call of a template.
struct Kernel {
  std::string_view header;   ///< In src/cuda/device/.
  std::string declarations;  ///< Of the names that the parameters and the call use.
  std::string_view parameters;
  std::string call;
  const Program* program = nullptr;  ///< Declared as `Program`, over `inputs` inputs.
  size_t inputs = 0;
  /// Registers are rationed so that this many threads fit a multiprocessor, on a GPU that can
  /// hold so many. 0 leaves it to the compiler.
  int resident_threads = 0;
};

/// Launches it, and writes its source only if the launcher has not seen it.
void launch(Launcher& launcher, const Kernel& kernel, const Grid& grid, void** arguments);

}  // namespace wootz::cuda
