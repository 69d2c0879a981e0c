#pragma once

#include <exception>
#include <memory>
#include <span>

#include "plan/stage.h"

namespace wootz {

/// The stages that one eval gives to one device.
class Submission {
 public:
  /// An error that a kernel found in its data, such as an index that it skipped.
  struct Failure {
    int stage;
    std::exception_ptr error;
  };

  virtual ~Submission() = default;

  /// Runs or enqueues a stage, after all that the device was given before. A device that finds
  /// bad data at once throws; another reports it from `wait`, under `number`.
  virtual void run(const Stage& stage, int number) = 0;

  /// Whether the next `wait` could report a failure.
  virtual bool may_fail() const { return false; }

  /// Blocks until the stages run so far have finished, but not for work enqueued after the last
  /// call of `mark`. Returns one failure for each stage that met any.
  virtual std::vector<Failure> wait() = 0;

  /// Says that no more stages follow for now. It is called before each `wait`.
  virtual void mark() {}
};

/// One device. Every method may be called from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Memory that may be released as soon as the last stage that uses it has been given to `run`.
  /// Throws OutOfMemory after emptying the caches and trying again.
  virtual Memory allocate(size_t bytes) = 0;

  /// The bytes that are kept for reuse and that nothing uses.
  virtual size_t cache_size() = 0;

  /// Gives cached memory back, if there is more than `bytes` of it. The back end keeps to
  /// MemoryLedger::cache_allowance by itself whenever it takes new memory.
  virtual void shrink_cache(size_t bytes) = 0;

  /// Copies in order with the device's stages. `host` may be reused on return.
  virtual void upload(std::byte* device, const std::byte* host, size_t bytes) = 0;

  /// Copies memory whose writers have finished, without waiting for other enqueued stages.
  virtual void download(std::byte* host, const std::byte* device, size_t bytes) = 0;

  /// Waits for everything enqueued on the device, by Wootz or by another library.
  virtual void synchronize() = 0;

  /// Opens a submission. `stages` is the whole plan, other devices' stages included and with no
  /// `data` set yet, so that kernels can be compiled in parallel.
  virtual std::unique_ptr<Submission> begin(std::span<const Stage> stages) = 0;

  virtual DeviceInfo info() = 0;
};

/// The GPU back end is a library of its own, loaded on first use. It exports this function as
/// `wootz_open_gpus`. It appends a back end for each usable GPU, without creating a context on
/// any; they live for ever. If there is none it says why in `problem`.
using OpenGpus = void(std::vector<Backend*>& backends, std::string& problem);

}  // namespace wootz
