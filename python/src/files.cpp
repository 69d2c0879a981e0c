// Loading and saving, by path or through a Python file object.

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <wootz/files.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <system_error>

#include "bindings.h"
#include "gil.h"

namespace wootz::python {
namespace {

// File objects get and give `bytes` of at most this size, and so never hold an array's memory.
constexpr size_t kPiece = 256 << 10;

// Names and strings in a file need not be UTF-8. Their other bytes survive as surrogates.
nb::object to_python(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

std::string bytes_of(const nb::object& bytes) {
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

std::string to_text(const char* op, nb::handle text) {
  if (!PyUnicode_Check(text.ptr())) {
    raise(PyExc_ValueError, "[{}] Names and texts must be str, not {}.", op, class_name(text));
  }
  return bytes_of(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
}

nb::object to_python(const array& a) { return checked(wrap(a)); }
nb::object to_python(std::monostate /*nothing*/) { return nb::none(); }

nb::object to_python(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_python(text));
  return list;
}

nb::object to_python(const GGUFMetaData& value) {
  return std::visit([](const auto& held) { return to_python(held); }, value);
}

template <class Entries>
nb::dict to_dict(const Entries& entries) {
  std::vector<const typename Entries::value_type*> order;
  order.reserve(entries.size());
  for (const auto& entry : entries) order.push_back(&entry);
  if constexpr (!std::is_same_v<Entries, NamedArrays>) {
    std::ranges::sort(order, [](auto* a, auto* b) { return a->first < b->first; });
  }
  nb::dict dict;
  for (const auto* entry : order) dict[to_python(entry->first)] = to_python(entry->second);
  return dict;
}

const array& to_array(const char* op, std::string_view name, nb::handle value) {
  if (const array* a = as_array(value)) return *a;
  raise(PyExc_TypeError, "[{}] '{}' is a {}, not an array.", op, name, class_name(value));
}

ArrayMap to_arrays(const char* op, const nb::dict& dict) {
  ArrayMap arrays;
  for (const auto [key, value] : dict) {
    const std::string name = to_text(op, key);
    arrays.emplace(name, to_array(op, name, value));
  }
  return arrays;
}

std::optional<std::string> path_of(nb::handle file) {
  if (!PyUnicode_Check(file.ptr()) && !PyBytes_Check(file.ptr()) &&
      !nb::hasattr(file, "__fspath__")) {
    return {};
  }
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(file.ptr(), &encoded) == 0) nb::raise_python_error();
  return bytes_of(nb::steal(encoded));
}

void check_file_object(const char* op, nb::handle file, const char* method) {
  const nb::object text_file = nb::module_::import_("io").attr("TextIOBase");
  if (nb::hasattr(file, method) && !nb::isinstance(file, text_file)) return;
  raise(PyExc_ValueError, "[{}] The file must be a path or be open in binary mode, not a {}.", op,
        class_name(file));
}

// The program may close or rewrite a file object as soon as `load` returns, so it is not lazy. That
// also keeps Python out of `eval`, whose threads must not wait for the GIL.
class ObjectReader final : public io::Reader {
 public:
  ObjectReader(nb::handle file, const std::optional<std::string>& name, bool whole)
      : file_(file),
        label_(name ? fmt::format("{:?}", *name) : fmt::format("the {}", class_name(file))),
        start_(whole ? 0 : tell()) {
    file.attr("seek")(0, SEEK_END);
    position_ = tell();
    size_ = position_ - std::min(start_, position_);
  }

  std::string label() const override { return label_; }
  uint64_t size() const override { return size_; }

  void read(void* data, size_t bytes, uint64_t offset) override {
    const nb::gil_scoped_acquire gil;
    if (position_ != start_ + offset) file_.attr("seek")(position_ = start_ + offset);
    for (size_t at = 0; at < bytes;) {
      const nb::bytes piece(file_.attr("read")(std::min(kPiece, bytes - at)));
      if (piece.size() == 0 || piece.size() > bytes - at) {
        raise(PyExc_RuntimeError, "[load] Cannot read {}: it gave {} bytes at offset {} of {}.",
              label_, piece.size(), offset + at, size_);
      }
      std::memcpy(static_cast<char*>(data) + at, piece.data(), piece.size());
      at += piece.size();
    }
    position_ += bytes;
  }

 private:
  uint64_t tell() const { return nb::cast<uint64_t>(file_.attr("tell")()); }

  nb::handle file_;
  std::string label_;
  uint64_t start_;
  uint64_t position_ = 0;
  uint64_t size_ = 0;
};

class ObjectWriter final : public io::Writer {
 public:
  ObjectWriter(const char* op, nb::handle file) : op_(op), file_(file) {
    check_file_object(op, file, "write");
  }

  void write(const void* data, size_t bytes, uint64_t offset) override {
    const nb::gil_scoped_acquire gil;
    if (offset != position_) {
      file_.attr("seek")(nb::cast<uint64_t>(file_.attr("tell")()) - position_ + offset);
    }
    for (size_t at = 0; at < bytes;) {
      const size_t size = std::min(kPiece, bytes - at);
      const nb::object taken =
          file_.attr("write")(nb::bytes(static_cast<const char*>(data) + at, size));
      const size_t count = taken.is_none() ? size : nb::cast<size_t>(taken);
      if (count == 0) raise(PyExc_RuntimeError, "[{}] The file takes no more bytes.", op_);
      at += count;
    }
    position_ = offset + bytes;
  }

 private:
  const char* op_;
  nb::handle file_;
  uint64_t position_ = 0;
};

// Calls `save(path or writer)` without the GIL.
template <class Save>
void save_to(const char* op, nb::handle file, Save save) {
  if (const std::optional<std::string> path = path_of(file)) {
    const WithoutGil unlocked;
    return save(*path);
  }
  ObjectWriter writer(op, file);
  const WithoutGil unlocked;
  save(writer);
}

nb::object load_file(nb::handle file, std::optional<std::string> format, bool return_metadata,
                     Where s) {
  const std::optional<std::string> path = path_of(file);
  if (!path) check_file_object("load", file, "read");
  const std::optional<std::string> name =
      path ? path : path_of(nb::getattr(file, "name", nb::none()));
  if (!format && name && name->rfind('.') != std::string::npos) {
    format = name->substr(name->rfind('.') + 1);
  }
  const auto read = [&](auto load) {
    if (path) {
      const WithoutGil unlocked;
      return load(*path);
    }
    return load(std::make_shared<ObjectReader>(file, name, format == "npz"));
  };
  const auto with_metadata = [&](const auto& loaded) -> nb::object {
    if (!return_metadata) return to_dict(loaded.first);
    return nb::make_tuple(to_dict(loaded.first), to_dict(loaded.second));
  };
  if (format == "safetensors") {
    return with_metadata(read([&](const auto& from) { return load_safetensors(from, s); }));
  }
  if (format == "gguf") {
    return with_metadata(read([&](const auto& from) { return load_gguf(from, s); }));
  }
  if (format != "npy" && format != "npz") {
    raise(PyExc_ValueError,
          "[load] The format of {} is {}. Pass `format` as npy, npz, safetensors or gguf.",
          name ? fmt::format("{:?}", *name) : "a file with no name",
          format ? fmt::format("{:?}, which is unknown", *format) : "not stated");
  }
  if (return_metadata) raise(PyExc_ValueError, "[load] The {} format has no metadata.", *format);
  if (format == "npz") return to_dict(read([&](const auto& from) { return load_npz(from, s); }));
  return to_python(read([&](const auto& from) { return load(from, s); }));
}

void save_archive(bool compressed, const nb::tuple& args, const nb::dict& named) {
  const char* op = compressed ? "savez_compressed" : "savez";
  // The keyword `file` names an array if the file has come first.
  const nb::object file = args.empty() ? named.attr("pop")("file", nb::none()) : args[0];
  NamedArrays arrays;
  for (size_t i = 1; i < args.size(); ++i) {
    const std::string name = fmt::format("arr_{}", arrays.size());
    if (named.contains(name)) {
      raise(PyExc_ValueError, "[{}] The keyword {} is also an unnamed array's name.", op, name);
    }
    arrays.emplace_back(name, to_array(op, name, args[i]));
  }
  for (const auto [key, value] : named) {
    const std::string name = to_text(op, key);
    arrays.emplace_back(name, to_array(op, name, value));
  }
  try {
    save_to(op, file, [&](auto& to) { savez(to, arrays, compressed); });
  } catch (const std::system_error& error) {  // For this format alone, MLX raises an OSError.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), error.what()).ptr());
    nb::raise_python_error();
  }
}

// These two are plain C functions, since nanobind takes 1,024 keywords at most, and a model may
// have more weights. Their types are in stubs.pattern.
template <bool kCompressed>
PyMethodDef archive_function(const char* name, const char* doc) {
  const PyCFunctionWithKeywords call = [](PyObject* /*module*/, PyObject* args, PyObject* named) {
    return guard_slot([&] {
      save_archive(kCompressed, nb::borrow<nb::tuple>(args),
                   named == nullptr ? nb::dict() : nb::steal<nb::dict>(PyDict_Copy(named)));
      return nb::none().release().ptr();
    });
  };
  return {name, std::bit_cast<PyCFunction>(call), METH_VARARGS | METH_KEYWORDS, doc};
}

void save_safetensors_file(nb::handle file, const nb::dict& tensors,
                           const std::optional<nb::dict>& texts) {
  const char* op = "save_safetensors";
  const ArrayMap arrays = to_arrays(op, tensors);
  SafetensorsMetaData metadata;
  for (const auto [key, value] : texts.value_or(nb::dict())) {
    metadata.emplace(to_text(op, key), to_text(op, value));
  }
  save_to(op, file, [&](auto& to) { save_safetensors(to, arrays, metadata); });
}

void save_gguf_file(nb::handle file, const nb::dict& tensors,
                    const std::optional<nb::dict>& values) {
  const char* op = "save_gguf";
  const ArrayMap arrays = to_arrays(op, tensors);
  GGUFMetaDataMap metadata;
  for (const auto [key, value] : values.value_or(nb::dict())) {
    const std::string name = to_text(op, key);
    if (PyUnicode_Check(value.ptr())) {
      metadata[name] = to_text(op, value);
    } else if (is_list_or_tuple(value)) {
      auto& texts = metadata[name].emplace<std::vector<std::string>>();
      for (const nb::handle text : value) texts.push_back(to_text(op, text));
    } else {
      metadata[name] = to_array(op, name, value);
    }
  }
  save_to(op, file, [&](auto& to) { save_gguf(to, arrays, metadata); });
}

}  // namespace

#define FILE_TYPE "str | os.PathLike[str] | typing.IO[bytes]"

void bind_files(nb::module_& m) {
  m.def("load", load_file, nb::arg(), "format"_a = nb::none(), "return_metadata"_a = false,
        nb::kw_only(), stream_argument(),
        nb::sig("def load(file: " FILE_TYPE ", /, format: str | None = None, "
                "return_metadata: bool = False, *, "
                "stream: Stream | Device | DeviceType | None = None) -> typing.Any"),
        "An array from an npy file, or a dict of them from an npz, safetensors or gguf file.\n"
        "`format` is the extension by default. With `return_metadata`, the last two give\n"
        "`(arrays, metadata)`. From a path, each array is read when it is evaluated.");
  m.def(
      "save",
      [](nb::handle file, const array& arr) {
        save_to("save", file, [held = arr](auto& to) { save(to, held); });
      },
      "file"_a, "arr"_a, nb::sig("def save(file: " FILE_TYPE ", arr: array) -> None"),
      "Writes an array in NumPy's format. A path gets the extension `.npy` if it lacks it.");
  static PyMethodDef archives[] = {
      archive_function<false>(
          "savez",
          "savez(file, *args, **kwargs)\n--\n\n"
          "Writes arrays to an `.npz` archive, named by their keywords or as `arr_0` and so on."),
      archive_function<true>(
          "savez_compressed",
          "savez_compressed(file, *args, **kwargs)\n--\n\n`savez`, with each array compressed."),
      {}};
  if (PyModule_AddFunctions(m.ptr(), archives) != 0) nb::raise_python_error();
  m.def("save_safetensors", save_safetensors_file, "file"_a, "arrays"_a, "metadata"_a = nb::none(),
        nb::sig("def save_safetensors(file: " FILE_TYPE ", arrays: dict[str, array], "
                "metadata: dict[str, str] | None = None) -> None"),
        "Writes named arrays, and strings as metadata, to a `.safetensors` file.");
  m.def("save_gguf", save_gguf_file, "file"_a, "arrays"_a, "metadata"_a = nb::none(),
        nb::sig("def save_gguf(file: " FILE_TYPE ", arrays: dict[str, array], "
                "metadata: dict[str, array | str | list[str]] | None = None) -> None"),
        "Writes named arrays of floats or signed integers to a `.gguf` file. A value of the\n"
        "metadata is a string, a list of strings, or an array with at most one axis.");
}

}  // namespace wootz::python
