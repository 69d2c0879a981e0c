#include "cpu/terms.h"

#include "core/shape.h"

namespace wootz::cpu {
namespace {

// Whether a program ends by widening integers, in a way that keeps their order.
bool ends_by_widening(const Program& program) {
  const auto& [op, to, args] = program.code.back();
  if (op != Op::Cast || program.results[0] + 1U != program.code.size()) return false;
  const Dtype from = program.code[args[0]].dtype;
  return is_integer(from) && is_integer(to) && size_of(from) < size_of(to) &&
         (is_signed(to) || !is_signed(from));
}

}  // namespace

Terms::Terms(const Shape& shape, std::span<const Operand> inputs, const Program& program, Op op,
             int64_t unit) {
  if ((op == Op::Minimum || op == Op::Maximum) && ends_by_widening(program)) {
    narrowed_ = program;
    narrowed_->results[0] = program.code.back().args[0];
    narrowed_->code.pop_back();
  }
  const Program& chosen = narrowed_ ? *narrowed_ : program;
  output_.dtype = chosen.code[chosen.results[0]].dtype;
  if (chosen.code.size() == 1 && chosen.code[0].op == Op::Load &&
      is_row_major(shape, inputs[0].strides)) {
    data_ = inputs[0].data;
    return;
  }
  output_.strides = row_major_strides(shape);
  executable_.emplace(Loop{shape, inputs, {&output_, 1}, true, unit}, chosen);
}

Terms::Reader::Reader(const Terms& terms, Lookahead* lookahead)
    : terms_(terms), size_(size_of(terms.dtype())), data_(terms.data_) {
  if (!terms.executable_) return;
  interpreter_.emplace(*terms.executable_, lookahead);
  const Tiling& tiling = terms.executable_->tiles.tiling;
  const int64_t all = extent_product(tiling.shape, 0, tiling.shape.size());
  batch_ = allocate_host(std::min(all, kBatch + 2 * tiling.block) * size_);
}

void Terms::Reader::set_input(size_t input, std::byte* data) {
  if (interpreter_) return interpreter_->set_input(input, data);
  data_ = data;
}

const std::byte* Terms::Reader::read(int64_t first, int64_t count) {
  if (interpreter_) {
    const int64_t block = terms_.executable_->tiles.tiling.block;
    const int64_t begin = first / block * block;
    data_ = batch_.data() - begin * size_;
    interpreter_->set_output(0, data_);
    interpreter_->store_range(begin, ceil_div(first + count, block) * block);
  }
  return data_ + first * size_;
}

void fold_row_segments(const Folds& folds, Terms::Reader& terms, size_t size, int64_t length,
                       int64_t first, int64_t last, std::byte* out, uint32_t* where) {
  const int64_t segments = ceil_div(length, kRowSegment);
  for (int64_t at = first; at < last;) {
    const int64_t start = at % segments * kRowSegment;
    const int64_t each = std::min(kRowSegment, length - start);
    int64_t count = std::min(last - at, Terms::kBatch / each);
    if (segments > 1) count = std::min(count, (length - start) / each);
    const std::byte* in = terms.read(at / segments * length + start, count * each);
    std::byte* results = out + (at - first) * size;
    folds.rows(results, in, count, each);
    if (where != nullptr) folds.find(where + (at - first), results, in, count, each);
    at += count;
  }
}

}  // namespace wootz::cpu
