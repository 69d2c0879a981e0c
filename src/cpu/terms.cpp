#include "cpu/terms.h"

#include "core/shape.h"
#include "plan/layout.h"

namespace wootz::cpu {
namespace {

// Shorter rows are faster when several share a vector.
constexpr int64_t kMinSquaresRow = 9;

// Whether a program ends by widening integers, in a way that keeps their order.
bool ends_by_widening(const Program& program) {
  const auto& [op, to, args] = program.code.back();
  if (op != Op::Cast || program.results[0] + 1U != program.code.size()) return false;
  const Dtype from = program.code[args[0]].dtype;
  return is_integer(from) && is_integer(to) && size_of(from) < size_of(to) &&
         (is_signed(to) || !is_signed(from));
}

// Whether a program's result is its last instruction, which squares the one before.
bool ends_by_squaring(const Program& program) {
  const auto& [op, dtype, args] = program.code.back();
  return (op == Op::Square || (op == Op::Multiply && args[0] == args[1])) &&
         args[0] + 2U == program.code.size() && program.results[0] == args[0] + 1;
}

// Whether a program starts with input 0 less input 1.
bool starts_with_difference(const Program& program) {
  const auto& code = program.code;
  return code[1].op == Op::Load && code[2].op == Op::Subtract && code[2].args[0] == 0 &&
         code[2].args[1] == 1;
}

}  // namespace

Terms::Terms(const Shape& shape, std::span<const Operand> inputs, const Program& program,
             Reduce reduce, int64_t length, bool by_rows)
    : length_(length), count_(extent_product(shape, 0, shape.size())) {
  const Op op = reduce.op;
  if ((op == Op::Minimum || op == Op::Maximum) && ends_by_widening(program)) {
    narrowed_ = program;
    narrowed_->results[0] = program.code.back().args[0];
    narrowed_->code.pop_back();
  }
  const Program& chosen = narrowed_ ? *narrowed_ : program;
  output_.dtype = chosen.code[chosen.results[0]].dtype;
  folds_ = folds_for(op, output_.dtype);
  // The segment that has the extreme is searched again, so those are short.
  if (reduce.position) segment_ /= std::min<int64_t>(4, size_of(dtype()));
  if (chosen.code[0].op == Op::Load && is_row_major(shape, inputs[0].strides)) {
    data_ = inputs[0].data;
    if (length >= kMinSquaresRow && folds_.squares != nullptr && ends_by_squaring(chosen)) {
      if (chosen.code.size() == 2) squares_ = Squares::plain;
      if (chosen.code.size() == 4 && starts_with_difference(chosen) &&
          plan::walks_in_order(shape, inputs[1].strides, length)) {
        squares_ = Squares::centred;
        centres_ = inputs[1].data;
      }
    }
    if (chosen.code.size() == 1 || squares_ != Squares::none) return;
  }
  output_.strides = row_major_strides(shape);
  map_.emplace(Loop{shape, inputs, {&output_, 1}, true, by_rows ? length : 0}, chosen,
               !by_rows && exceeds_cache({shape, inputs}));
}

Terms::Terms(const Terms& below, std::byte* data, int64_t length)
    : output_{.dtype = below.dtype()},
      folds_(below.folds_),
      length_(length),
      segment_(below.segment_),
      data_(data) {}

Terms::Reader::Reader(const Terms& terms, Traffic* traffic)
    : terms_(terms), size_(size_of(terms.dtype())), data_(terms.data_), centres_(terms.centres_) {
  if (!terms.map_) return;
  map_.emplace(*terms.map_, traffic);
  batch_ = allocate_host(std::min(terms.count_, kBatch + 2 * terms.map_->block()) * size_);
}

void Terms::Reader::set_input(size_t input, std::byte* data) {
  if (map_) return map_->set_input(input, data);
  (input == 0 ? data_ : centres_) = data;
}

const std::byte* Terms::Reader::read(int64_t first, int64_t count) {
  if (map_) {
    const int64_t block = terms_.map_->block();
    const int64_t begin = first / block * block;
    data_ = batch_.data() - begin * size_;
    map_->set_output(0, data_);
    map_->store_range(begin, ceil_div(first + count, block) * block);
  }
  return data_ + first * size_;
}

void Terms::Reader::fold_rows(int64_t first, int64_t last, std::byte* out, uint32_t* where) {
  alignas(double) static constexpr std::byte kZero[sizeof(double)] = {};
  const Folds& folds = terms_.folds_;
  const int64_t length = terms_.length_;
  const int64_t segment = terms_.segment();
  const int64_t segments = ceil_div(length, segment);
  for (int64_t at = first; at < last;) {
    const int64_t start = at % segments * segment;
    const int64_t each = std::min(segment, length - start);
    int64_t count = std::min(last - at, kBatch / each);
    if (segments > 1) count = std::min(count, (length - start) / each);
    const std::byte* in = read(at / segments * length + start, count * each);
    std::byte* results = out + (at - first) * size_;
    if (where != nullptr) {
      folds.pick(where + (at - first), results, in, count, each);
    } else if (terms_.squares_ == Squares::none) {
      folds.rows(results, in, count, each);
    } else if (terms_.squares_ == Squares::plain) {
      folds.squares(results, in, kZero, 0, count, each);
    } else {
      folds.squares(results, in, centres_ + at / segments * size_, segments == 1 ? 1 : 0, count,
                    each);
    }
    at += count;
  }
}

}  // namespace wootz::cpu
