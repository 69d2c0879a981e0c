#include "cpu/backend.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <hwy/highway.h>

#include <cstring>
#include <fstream>

#include "core/threads.h"
#include "cpu/instruction_sets.h"
#include "cpu/kernels.h"
#include "cpu/stages.h"

namespace wootz::cpu {
namespace {

class CpuSubmission final : public Submission {
 public:
  void run(const Stage& stage, int /*number*/) override {
    std::visit([&](const auto& work) { cpu::run(stage, work); }, stage.work);
  }
  std::vector<Failure> wait() override { return {}; }
};

std::string model_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "CPU";
}

class Cpu final : public Backend {
 public:
  Memory allocate(size_t bytes) override { return allocate_host(bytes); }
  size_t cache_size() override { return host_cache_size(); }
  void shrink_cache(size_t bytes) override { shrink_host_cache(bytes); }
  void upload(std::byte* device, const std::byte* host, size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void download(std::byte* host, const std::byte* device, size_t bytes) override {
    std::memcpy(host, device, bytes);
  }
  void synchronize() override {}

  std::unique_ptr<Submission> begin(std::span<const Stage> /*stages*/) override {
    choose_instruction_set();
    return std::make_unique<CpuSubmission>();
  }

  DeviceInfo info() override {
    utsname system{};
    uname(&system);
    return {
        {"device_name", model_name()},
        {"architecture", system.machine},
        {"memory_size", static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))},
        {"instruction_set", std::string(choose_instruction_set())},
        {"instruction_sets", fmt::to_string(fmt::join(instruction_sets(), " "))},
        {"threads", static_cast<size_t>(thread_count())},
        {"libraries", fmt::format("Highway {}.{}.{}, glibc {}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                                  __GLIBC__, __GLIBC_MINOR__)},
    };
  }
};

}  // namespace

void run(const Stage& stage, const RoutineStage& call) {
  std::visit([&](const auto& work) { run(stage, call, *work); }, call.routine.work);
}

Backend& backend() {
  static Backend& cpu = *new Cpu;
  return cpu;
}

void convert(const void* from, Dtype from_dtype, void* to, Dtype to_dtype, size_t count) {
  constexpr size_t kGrain = size_t{1} << 17;
  const Kernel cast = cast_kernel(from_dtype, to_dtype);
  if (count <= kGrain) return cast(to, &from, 0, count);
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end, int /*thread*/) {
    const void* source = static_cast<const std::byte*>(from) + begin * size_of(from_dtype);
    cast(static_cast<std::byte*>(to) + begin * size_of(to_dtype), &source, 0, end - begin);
  });
}

}  // namespace wootz::cpu
