#pragma once

#include <string>
#include <string_view>

#include "cuda/launcher.h"
#include "plan/stage.h"

// The text of generated kernels. All that is not a program is a template in src/cuda/device/.
namespace wootz::cuda {

/// `struct Program`, whose `run(constants, inputs..., outputs&...)` computes one point.
std::string program_source(const Program& program, size_t inputs);

/// How many points a thread may compute in straight-line code, so that the kernel's size and its
/// compile time stay bounded. A power of two.
int affordable_points(const Program& program);

/// A kernel whose body is one call of a template.
struct Kernel {
  std::string_view header;   ///< In src/cuda/device/.
  std::string declarations;  ///< Of the names that the parameters and the call use.
  std::string_view parameters;
  std::string call;
  const Program* program = nullptr;  ///< Declared as `Program`, over `inputs` inputs.
  size_t inputs = 0;
};

/// Launches it, and writes its source only if the launcher has not seen it.
void launch(Launcher& launcher, const Kernel& kernel, const Grid& grid, void** arguments);

}  // namespace wootz::cuda
