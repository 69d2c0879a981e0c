#include "cuda/compiler.h"

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <memory>
#include <vector>

#include "core/error.h"
#include "cuda/digest.h"

namespace wootz::cuda {
namespace {

constexpr const char* kOptions[] = {
    "--std=c++20",  "--device-as-default-execution-space",
    "--fmad=false",  // A contracted multiply-add would make a result depend on how it was fused.
    "--minimal",
#if CUDART_VERSION >= 12090
    "--no-cache",  // NVRTC's own cache starts the driver.
#endif
};

void check(nvrtcResult status) {
  if (status == NVRTC_SUCCESS) return;
  fail<std::runtime_error>("gpu", "NVRTC failed: {}.", nvrtcGetErrorString(status));
}

// The newest architecture that NVRTC knows and that is no newer than `architecture`.
int known_architecture(int architecture) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int other) { return other > architecture; });
  return known.empty() ? architecture : known.back();
}

std::string fetch(nvrtcProgram program, decltype(&nvrtcGetPTXSize) get_size,
                  decltype(&nvrtcGetPTX) get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string text(size, '\0');
  check(get(program, text.data()));
  return text;
}

Digest toolchain_digest() {
  std::string text = compiler_version();
  for (const char* option : kOptions) text += option;
  for (const Header& header : embedded_headers()) text.append(header.name).append(header.text);
  return digest(text);
}

}  // namespace

std::string compile(const std::string& source, int architecture) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                           texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);

  const int known = known_architecture(architecture);
  const bool native = known == architecture;
  const std::string target = fmt::format("-arch={}_{}", native ? "sm" : "compute", known);
  std::vector<const char*> options(std::begin(kOptions), std::end(kOptions));
  options.push_back(target.c_str());
  const nvrtcResult status =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (status != NVRTC_SUCCESS) {
    const std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    fail<std::runtime_error>("gpu", "A kernel does not compile ({}):\n{}\n{}",
                             nvrtcGetErrorString(status), log.c_str(), source);
  }
  return native ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

std::string binary_name(const std::string& source, int architecture) {
  static const Digest toolchain = toolchain_digest();
  const Digest name = digest(fmt::format("{} {} {}", toolchain[0], toolchain[1], source));
  return fmt::format("sm_{}-{:016x}{:016x}", architecture, name[0], name[1]);
}

std::string compiler_version() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

}  // namespace wootz::cuda
