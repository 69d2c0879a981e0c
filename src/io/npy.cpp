#include "io/npy.h"

#include <charconv>
#include <cstring>

#include "core/node.h"
#include "io/disk.h"
#include "io/loading.h"
#include "io/saving.h"
#include "wootz/ops.h"

namespace wootz::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
// In the order of Dtype.
constexpr std::string_view kTypeCodes[kDtypeCount] = {"b1", "u1", "u2", "u4", "u8", "i1", "i2",
                                                      "i4", "i8", "f2", "f4", "f8", "V2", "c8"};

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(std::string_view label, std::string_view text) : label_(label), rest_(text) {}

  NpyHeader parse() {
    int found = 0;
    sequence("{", "}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        type();
        found |= 1;
      } else if (key == "fortran_order") {
        header_.fortran_order = accept("True");
        if (!header_.fortran_order) expect("False");
        found |= 2;
      } else if (key == "shape") {
        header_.shape.clear();
        sequence("(", ")", [&] { header_.shape.push_back(integer()); });
        found |= 4;
      } else {
        refuse(label_, "its header has the unknown key {:?}", key.substr(0, 40));
      }
    });
    if (found != 7) refuse(label_, "its header lacks one of descr, fortran_order and shape");
    if (header_.fortran_order) std::ranges::reverse(header_.shape);
    return header_;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void lacks(std::string_view wanted) const {
    refuse(label_, "its header has {:?} where {} should be", rest_.substr(0, 20), wanted);
  }

  void expect(std::string_view token) {
    if (!accept(token)) lacks(token);
  }

  void sequence(std::string_view open, std::string_view close, absl::FunctionRef<void()> item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) lacks("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  int64_t integer() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) lacks("an integer of 64 bits");
    rest_ = {end, rest_.end()};
    accept("L");  // Python 2's long.
    return value;
  }

  void type() {
    if (accept("[")) refuse<std::invalid_argument>(label_, "it holds records, not numbers");
    const std::string_view description = quoted();
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0);
    const auto* known = std::ranges::find(kTypeCodes, code);
    if (known == std::end(kTypeCodes)) {
      refuse<std::invalid_argument>(
          label_, "its dtype {:?} {}", description.substr(0, 40),
          code == "O" ? "holds pickled objects, which are never loaded" : "is not supported");
    }
    header_.dtype = static_cast<Dtype>(known - kTypeCodes);
    header_.big_endian = description.starts_with('>');
  }

  std::string_view label_;
  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

array NpyHeader::oriented(const array& stored, Stream stream) const {
  return fortran_order ? transpose(stored, stream) : stored;
}

NpyHeader read_npy_header(std::string_view label, uint64_t size,
                          absl::FunctionRef<void(void* data, size_t bytes)> next) {
  // The magic, the version, and the length in two bytes or, from version 2 on, in four.
  char start[12] = {};
  check_header(label, 10, size);
  next(start, 10);
  if (std::string_view(start, kMagic.size()) != kMagic)
    refuse(label, "it is not in the npy format");
  const int version = start[6];
  if (version < 1 || version > 3) refuse(label, "its npy version is {}, not 1, 2 or 3", version);
  const uint64_t prefix = version == 1 ? 10 : 12;
  check_header(label, prefix, size);
  if (version > 1) next(start + 10, 2);
  uint32_t length = 0;
  std::memcpy(&length, start + 8, sizeof length);
  check_header(label, prefix + length, size);
  std::string text(length, '\0');
  next(text.data(), length);

  NpyHeader header = HeaderParser(label, text).parse();
  header.data_offset = prefix + length;
  header.data_bytes = checked_bytes(label, header.shape, header.dtype);
  check_data(label, {}, header.data_offset, header.data_bytes, size);
  return header;
}

std::pair<std::string, array> npy_parts(const array& a) {
  a.eval();
  const Strides& strides = a.node()->strides;
  const auto reversed = [](Shape values) {
    std::ranges::reverse(values);
    return values;
  };
  const bool fortran_order =
      !is_row_major(a.shape(), strides) && is_row_major(reversed(a.shape()), reversed(strides));
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", a.itemsize() == 1 ? '|' : '<',
      kTypeCodes[static_cast<int>(a.dtype())], fortran_order ? "True" : "False",
      fmt::join(a.shape(), ", "), a.ndim() == 1 ? "," : "");
  std::string header = std::string(kMagic) + '\1' + '\0';
  const size_t prefix = header.size() + sizeof(uint16_t);
  text.resize(round_up(prefix + text.size() + 1, kAlignment) - prefix, ' ');
  text.back() = '\n';
  append_bytes<uint16_t>(header, text.size());
  return {header + text, fortran_order ? transpose(a, Device::cpu) : a};
}

}  // namespace wootz::io

namespace wootz {

array load(const std::shared_ptr<io::Reader>& file, Where s) {
  const Stream stream = to_stream(s);
  uint64_t position = 0;
  const io::NpyHeader header =
      io::read_npy_header(file->label(), file->size(), [&](void* data, size_t bytes) {
        file->read(data, bytes, std::exchange(position, position + bytes));
      });
  return header.oriented(io::stored_array(file, header.data_offset, header.shape, header.dtype,
                                          header.big_endian, stream),
                         stream);
}

array load(const std::string& file, Where s) { return load(io::open_file(file), s); }

void save(io::Writer& file, const array& a) {
  const auto [header, elements] = io::npy_parts(a);
  io::write_arrays("save", file, header, {{"", elements}});
}

void save(const std::string& file, const array& a) {
  io::replace_file("save", file, ".npy", [&](io::Writer& out) { save(out, a); });
}

}  // namespace wootz
