#include "cpu/chain.h"

#include <array>
#include <bit>
#include <cmath>
#include <optional>

namespace wootz::cpu {
namespace {

constexpr uint32_t kMoves = ~0U;

constexpr int64_t kFunctionCost = 5;  // Beyond that of a link.

bool is_half(Dtype dtype) { return dtype == float16 || dtype == bfloat16; }

bool is_uniform(const Instruction& each, const Chain::Layout& layout) {
  return each.op == Op::Constant ||
         (each.op == Op::Load && (layout.uniform >> each.args[0] & 1) != 0);
}

// An op with a constant as `base * scale + shift`, which one multiply-add rounds to the same bits.
struct Affine {
  uint16_t base;
  double scale;
  double shift;
};

std::optional<Affine> as_affine(const Program& program, uint16_t value) {
  const auto& [op, dtype, args] = program.code[value];
  if ((op != Op::Add && op != Op::Subtract && op != Op::Multiply) || is_half(dtype)) return {};
  const bool leads = program.code[args[0]].op == Op::Constant;
  const Instruction& constant = program.code[args[leads ? 0 : 1]];
  if (constant.op != Op::Constant) return {};
  const uint64_t bits = program.constants[constant.args[0]];
  const double c = dtype == float64 ? std::bit_cast<double>(bits)
                                    : std::bit_cast<float>(static_cast<uint32_t>(bits));
  const uint16_t base = args[leads ? 1 : 0];
  if (std::isnan(c)) return {};
  if (op == Op::Multiply) return Affine{base, c, -0.0};
  if (op == Op::Add) return Affine{base, 1, c};
  return leads ? Affine{base, -1, c} : Affine{base, 1, -c};
}

}  // namespace

const LinkSet* Chain::links_of(const Program& program) {
  const Dtype lanes = program.code[program.results[0]].dtype == float64 ? float64 : float32;
  const LinkSet* set = links_for(lanes);
  const auto fits = [&](Dtype dtype) {
    return dtype == lanes || (lanes == float32 && is_half(dtype));
  };
  const auto has_link = [&](const Instruction& each) {
    if (each.op == Op::Load) return fits(each.dtype) || each.dtype == bool_;
    if (each.op == Op::Constant) return fits(each.dtype);
    // A signalling NaN of float16 does not survive the lanes.
    if (each.op == Op::Select) return fits(each.dtype) && each.dtype != float16;
    if (info(each.op).arity == 0) return false;
    const Dtype from = program.code[each.args[0]].dtype;
    if (each.op == Op::Cast)
      return fits(from) && fits(each.dtype) && is_half(from) != is_half(each.dtype);
    const int op = static_cast<int>(each.op);
    return op < kScalarOpCount && fits(from) &&
           (set->unary[op] != nullptr || set->binary[op][0][0] != nullptr ||
            set->select[op][0][0][0] != nullptr);
  };
  const auto is_stored = [&](uint16_t result) {
    const Instruction& each = program.code[result];
    return fits(each.dtype) && (each.dtype != float16 || info(each.op).arity > 0);
  };
  return set != nullptr && std::ranges::all_of(program.results, is_stored) &&
                 std::ranges::all_of(program.code, has_link)
             ? set
             : nullptr;
}

// Tests read a block first.
bool Chain::takes(const Program& program, const Layout& layout) {
  return std::ranges::none_of(program.code, [&](const Instruction& each) {
    if (each.dtype != bool_ || each.op == Op::Load) return false;
    const Instruction& first = program.code[each.args[0]];
    return is_uniform(first.op == Op::Cast ? program.code[first.args[0]] : first, layout);
  });
}

class Chain::Linker {
 public:
  Linker(Chain& chain, const Program& program, const Layout& layout)
      : chain_(chain), set_(chain.set_), links_(chain.links_), program_(program), layout_(layout) {
    describe_values();
    choose_affine_operands();
    link();  // The first pass learns which values are read from memory, and so must be spilled.
    if (chain.spills_ > 0) link();
  }

 private:
  struct Value {
    uint16_t same;  // Itself, or the 16-bit float that it widens.
    int16_t spill;
    uint16_t reads;  // By instructions.
    bool result;
    bool uniform;
    bool computed;  // Or else it is in memory, as the links read it.
    bool affine;    // Whether its reader computes it as it loads it.
  };

  uint16_t argument(int instruction, int which) const {
    return values_[program_.code[instruction].args[which]].same;
  }
  const LinkSet::Half& half(Dtype dtype) const {
    return dtype == float16 ? set_.float16 : alternates_ ? set_.alternate : set_.bfloat16;
  }
  bool uniform(uint16_t value) const { return values_[value].uniform; }
  bool computed(uint16_t value) const { return values_[value].computed; }

  void describe_values() {
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      const Instruction& each = program_.code[i];
      const bool uniform = is_uniform(each, layout_);
      values_[i] = {.same = static_cast<uint16_t>(i),
                    .spill = -1,
                    .uniform = uniform,
                    .computed = info(each.op).arity > 0 || (is_half(each.dtype) && !uniform)};
      if (each.op == Op::Load && !uniform) alternates_ &= each.dtype == bfloat16;
      if (each.dtype == bool_) alternates_ &= each.op != Op::Load;
      if (each.op == Op::Cast && !is_half(each.dtype)) {
        values_[i].same = argument(i, 0);
        continue;
      }
      for (int arg = 0; arg < info(each.op).arity; ++arg) ++values_[argument(i, arg)].reads;
    }
    for (const uint16_t result : program_.results) {
      Value& value = values_[values_[result].same];
      value.result = true;
      alternates_ &= program_.code[result].dtype == bfloat16;
      if (value.same != result) ++value.reads;
    }
  }

  // Stores bound a chain, and of two computed arguments one must be stored, unless it is a cheap
  // function of something that is in memory anyway.
  void choose_affine_operands() {
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      const int arity = info(program_.code[i].op).arity;
      if (arity < 2 || program_.code[i].dtype == bool_) continue;
      const uint16_t both[] = {argument(i, arity - 2), argument(i, arity - 1)};
      if (!computed(both[0]) || !computed(both[1])) continue;
      for (const uint16_t index : both) {
        const std::optional<Affine> affine = as_affine(program_, index);
        if (!affine) continue;
        Value& value = values_[index];
        const Value& base = values_[values_[affine->base].same];
        value.affine = value.reads == 1 && !value.result && !base.uniform &&
                       (!base.computed || base.reads > 1 || base.result);
        if (value.affine) break;
      }
    }
  }

  Link::Operand operand(uint16_t index) {
    Value& value = values_[index];
    if (!value.computed) return {index, value.uniform ? 0 : kMoves};
    if (value.spill < 0) value.spill = static_cast<int16_t>(chain_.spills_++);
    return {layout_.first_spill + value.spill};
  }

  Link& add(Link::Code code, Link::Operand read = {}) {
    Link& link = links_.emplace_back();
    link.code = code;
    link.operand = read;
    return link;
  }

  // Adds a link that takes `value` in the accumulator.
  Link& append(uint16_t value, Link::Code code, Link::Operand read = {}) {
    if (held_ != value && uniform(value)) add(set_.load[1], operand(value));
    Link& link = add(code, read);
    if (held_ != value && !uniform(value)) link.source = operand(value);
    return link;
  }

  void binary(const Instruction& instruction, uint16_t x, uint16_t y) {
    const bool second =
        values_[x].affine || (!values_[y].affine && (held_ == y || (held_ != x && uniform(x))));
    Link& link = append(second ? y : x, nullptr);
    uint16_t other = second ? x : y;
    Link::Form form = uniform(other) ? Link::uniform : Link::plain;
    if (values_[other].affine) {
      const Affine affine = as_affine(program_, other).value_or(Affine());
      form = Link::affine;
      other = values_[affine.base].same;
      link.scale = affine.scale;
      link.shift = affine.shift;
    }
    link.operand = operand(other);
    if (instruction.op != Op::Select) {
      link.code = set_.binary[static_cast<int>(instruction.op)][second][form];
      return;
    }
    const uint16_t condition = instruction.args[0];
    const Op test = program_.code[condition].op;
    if (test == Op::Load) {
      link.code = set_.select_by_bools[second][form];
      link.tested[0] = operand(condition);
      return;
    }
    const uint16_t last = argument(condition, info(test).arity - 1);
    link.code = set_.select[static_cast<int>(test)][uniform(last)][second][form];
    link.tested[0] = operand(argument(condition, 0));
    link.tested[1] = operand(last);
  }

  void compute(int i) {
    const Instruction& instruction = program_.code[i];
    const auto& [op, dtype, args] = instruction;
    const int arity = info(op).arity;
    if (op == Op::Load) {
      add(half(dtype).load, {i, kMoves});
      return;
    }
    if (op == Op::Cast && half(dtype).prepare == nullptr) {
      append(argument(i, 0), half(dtype).round);
      return;
    }
    if (op == Op::Cast) {
      append(argument(i, 0), half(dtype).prepare);
    } else if (arity == 1) {
      append(argument(i, 0), set_.unary[static_cast<int>(op)]);
    } else {
      binary(instruction, argument(i, arity - 2), argument(i, arity - 1));
    }
    if (is_half(dtype) && values_[i].reads > 0) add(half(dtype).round);
  }

  void store(size_t result) {
    const Dtype dtype = program_.code[program_.results[result]].dtype;
    const uint16_t value = values_[program_.results[result]].same;
    const Link::Operand output{layout_.outputs[result], kMoves};
    const bool streams = (layout_.streamed >> result & 1) != 0;
    if (is_half(dtype)) {
      append(value, half(dtype).store, output);
    } else {
      const bool has_sink = !streams && held_ == value && links_.back().sink.address >= 0;
      if (held_ != value || has_sink) {
        add(set_.load[uniform(value) ? 1 : 0], operand(value));
      }
      if (streams) {
        add(set_.stream, output);
      } else {
        links_.back().sink = output;
      }
    }
    held_ = value;
  }

  void link() {
    links_.clear();
    held_ = -1;
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      const auto& [op, dtype, args] = program_.code[i];
      if (op == Op::Load && size_of(dtype) >= 4 && (layout_.prefetched >> args[0] & 1) != 0) {
        add(set_.prefetch, operand(i));
      }
    }
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      const Value& value = values_[i];
      if (!value.computed || value.same != i || value.affine || program_.code[i].dtype == bool_) {
        continue;
      }
      compute(i);
      held_ = i;
      if (value.spill >= 0) links_.back().sink = operand(i);
    }
    // Last, since an output may be the memory of an input.
    for (size_t i = program_.results.size(); i-- > 0;) store(i);
    add(set_.end);
  }

  Chain& chain_;
  const LinkSet& set_;
  SmallVector<Link, 8>& links_;
  const Program& program_;
  const Layout& layout_;
  std::array<Value, kMaxStageOps> values_;
  bool alternates_ = true;  // Whether every block in memory is of bfloat16.
  int held_ = -1;           // The value in the accumulator.
};

Chain::Chain(const Program& program, const LinkSet& set, const Layout& layout) : set_(set) {
  const Linker linker(*this, program, layout);
  const auto is_function = [](const Instruction& each) {
    return each.op == Op::Exp || each.op == Op::Log;
  };
  cost_ = std::ssize(links_) + kFunctionCost * std::ranges::count_if(program.code, is_function);
}

}  // namespace wootz::cpu
