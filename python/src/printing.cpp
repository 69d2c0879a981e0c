// How arrays are printed.

#include <wootz/printing.h>

#include "bindings.h"

namespace wootz::python {
namespace {

struct PrintScope {
  PrintOptions options;
  std::vector<PrintOptions> outer;
};

}  // namespace

void bind_printing(nb::module_& m) {
  nb::class_<PrintOptions>(m, "PrintOptions", "How arrays are printed.")
      .def(nb::init<int>(), "precision"_a = -1)
      .def_rw("precision", &PrintOptions::precision,
              "Digits after the point, or -1 for six significant digits.");
  nb::class_<PrintScope>(m, "PrintOptionsContext", "What `printoptions` returns.")
      .def("__enter__",
           [](PrintScope& self) {
             self.outer.push_back(get_printoptions());
             set_printoptions(self.options);
           })
      .def(
          "__exit__",
          [](PrintScope& self, const nb::args& /*error*/) {
            if (self.outer.empty()) return;
            set_printoptions(self.outer.back());
            self.outer.pop_back();
          },
          nb::sig("def __exit__(self, *error: object) -> None"));
  m.def("get_printoptions", get_printoptions, "The options that arrays are printed with.");
  m.def(
      "set_printoptions", [](int precision) { set_printoptions({precision}); }, "precision"_a = -1,
      "Prints floats with `precision` digits after the point, or with -1 six significant digits.");
  m.def(
      "printoptions",
      [](int precision) {
        return PrintScope{{precision}, {}};
      },
      "precision"_a = -1, "A `with` block inside which `set_printoptions(precision)` holds.");
}

}  // namespace wootz::python
