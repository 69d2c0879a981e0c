#pragma once

#include "cuda/device/factor_arguments.cuh"
#include "cuda/linalg/job.h"

namespace wootz::cuda::factoring {

/// Launches the kernels of src/cuda/device/factor_`header`.cuh.
class Glue {
 public:
  explicit Glue(Launcher& launcher, const char* header = "glue")
      : launcher_(launcher), header_(header) {}

  void move(const Element& from, const Element& to, const Move& move) const;
  void cross(const Element& element, void* a, void* b, void* products, int64_t size) const;

  /// Calls `function`, for `element` if that is not null, on at least `threads` threads. Integers
  /// are of 64 bits.
  template <class... Arguments>
  void call(const char* function, const Element* element, int64_t threads,
            Arguments... arguments) const {
    launcher_.launch(
        source(function, element != nullptr ? element->name : "", {kind_of<Arguments>()...}),
        grid(threads), arguments...);
  }

 private:
  // How the kernel declares a parameter. A `Pointer` converts to any pointer.
  template <class Argument>
  static constexpr const char* kind_of() {
    if constexpr (std::is_pointer_v<Argument>) {
      return "Pointer";
    } else if constexpr (std::is_same_v<Argument, Strided>) {
      return "Strided";
    } else {
      static_assert(std::is_same_v<Argument, int64_t>);
      return "long long";
    }
  }

  std::string source(const char* function, std::string_view types,
                     std::initializer_list<const char*> parameters) const;
  static Grid grid(int64_t threads);

  Launcher& launcher_;
  const char* header_;
};

}  // namespace wootz::cuda::factoring
