// Evaluation of trees of arrays, and the record of what ran.

#include <nanobind/stl/string.h>

#include "bindings.h"
#include "gil.h"
#include "trees.h"

namespace wootz::python {

void collect(PyObject* tree, Leaves& leaves) {
  if (const array* a = as_array(tree)) {
    leaves.push_back(*a);
    return;
  }
  const bool is_dict = PyDict_Check(tree);
  if (!is_dict && !is_list_or_tuple(tree)) return;

  if (Py_EnterRecursiveCall(" in a tree of arrays") != 0) nb::raise_python_error();
  struct Leave {
    ~Leave() { Py_LeaveRecursiveCall(); }
  } const leave;
  if (is_dict) {
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(tree, &at, nullptr, &value) != 0;) collect(value, leaves);
  } else {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(tree); ++i) {
      collect(PySequence_Fast_GET_ITEM(tree, i), leaves);
    }
  }
}

namespace {

void eval_trees(const nb::args& trees) {
  Leaves leaves;
  collect(trees.ptr(), leaves);
  const WithoutGil unlocked;
  eval(std::span<const array>(leaves));
}

void async_eval_trees(const nb::args& trees) {
  Leaves leaves;
  collect(trees.ptr(), leaves);
  const WithoutGil unlocked;
  async_eval(
      std::vector<array>(std::move_iterator(leaves.begin()), std::move_iterator(leaves.end())));
}

}  // namespace

void bind_eval(nb::module_& m) {
  m.def("eval", eval_trees, nb::sig("def eval(*args: object) -> None"),
        "Computes every array in the arguments, and in lists, tuples and dicts among them.\n"
        "Arrays that are evaluated together share their passes over memory.");
  m.def("async_eval", async_eval_trees, nb::sig("def async_eval(*args: object) -> None"),
        "Starts `eval` on the stream's worker and returns. Errors come at the next read.");

  nb::class_<StageRecord>(m, "StageRecord", "One stage that ran under `wootz.profile`.")
      .def_ro("kind", &StageRecord::kind, "map, reduce, scan, gather, scatter or sort.")
      .def_ro("ops", &StageRecord::ops, "What it computed, in order.")
      .def_ro("device", &StageRecord::device, "Where it ran.")
      .def_ro("bytes_moved", &StageRecord::bytes_moved, "Distinct bytes read, plus those written.")
      .def_ro("start", &StageRecord::start, "Seconds since the profile began.")
      .def_ro("seconds", &StageRecord::seconds, "How long it took.")
      .def("__repr__", [](const StageRecord& self) {
        return nb::str("StageRecord(kind={!r}, ops={}, device={}, bytes_moved={}, seconds={:.3g})")
            .format(self.kind, self.ops, self.device, self.bytes_moved, self.seconds);
      });
  nb::class_<Profile>(m, "StageRecorder", "Records stages until `stop`. See `wootz.profile`.")
      .def(nb::init<>())
      .def("stop", &Profile::stop, "Ends the recording.")
      .def("stages", &Profile::stages, "The stages so far.")
      .def("table", &Profile::table, "One line per stage, and the totals.")
      .def("trace", &Profile::trace, "The stages as JSON in the Trace Event format.");
}

}  // namespace wootz::python
