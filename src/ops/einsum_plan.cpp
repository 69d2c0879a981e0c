#include "ops/einsum_plan.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "core/error.h"

namespace wootz {
namespace {

constexpr std::string_view kEllipsis = "...";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels ellipsis_labels(int count) {
  Labels labels;
  while (count > 0) labels += static_cast<Label>(--count);
  return labels;
}

// One operand's subscripts, without "...", and where that stood.
struct Term {
  Term(std::string_view op, std::string_view text) : letters(text), gap(text.find(kEllipsis)) {
    if (has_ellipsis()) letters.erase(gap, kEllipsis.size());
    if (!std::ranges::all_of(letters, is_letter)) {
      fail(op, "Subscripts are letters and at most one '...', but one term is '{}'.", text);
    }
  }

  bool has_ellipsis() const { return gap != Labels::npos; }
  Labels labels(int hidden) const {
    return has_ellipsis() ? Labels(letters).insert(gap, ellipsis_labels(hidden)) : letters;
  }

  Labels letters;
  size_t gap;
};

std::string describe(Label label) {
  return is_letter(label) ? fmt::format("Subscript '{}'", label) : "An axis of '...'";
}

void record_extents(std::string_view op, const Labels& labels, const Shape& shape,
                    std::array<int64_t, kLabelCount>& extents) {
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    int64_t& extent = extents[labels[axis]];
    const int64_t first = shape[labels.find(labels[axis])];
    if (extent == 1) extent = first;
    if (shape[axis] != first || (first != extent && first != 1)) {
      fail(op, "{} has sizes {} and {}.", describe(labels[axis]),
           shape[axis] != first ? first : extent, shape[axis]);
    }
  }
}

// The letters that are used once, in the order of their codes.
Labels lone_letters(Labels used) {
  std::ranges::sort(used);
  Labels lone;
  for (const Label label : used) {
    if (used.find(label) == used.rfind(label)) lone += label;
  }
  return lone;
}

}  // namespace

LabelSet label_set(const Labels& labels) {
  LabelSet set;
  for (const Label label : labels) set.set(label);
  return set;
}

Equation::Equation(std::string_view op, std::string_view subscripts,
                   const std::vector<array>& operands) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (const size_t count = std::ranges::count(terms, ',') + 1; count != operands.size()) {
    fail(op, "'{}' has subscripts for {} operands, but {} were given.", subscripts, count,
         operands.size());
  }
  extents.fill(1);
  Labels used;
  int most_hidden = 0;
  for (const array& operand : operands) {
    const std::string_view first = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(first.size() + 1, terms.size()));
    const Term term(op, first);
    const int hidden = operand.ndim() - static_cast<int>(term.letters.size());
    if (hidden < 0 || (hidden > 0 && !term.has_ellipsis())) {
      fail(op, "Subscripts '{}' do not fit shape {}.", first, to_string(operand.shape()));
    }
    most_hidden = std::max(most_hidden, hidden);
    used += term.letters;
    record_extents(op, inputs.emplace_back(term.labels(hidden)), operand.shape(), extents);
  }
  if (arrow == std::string::npos) {
    output = ellipsis_labels(most_hidden) + lone_letters(used);
    return;
  }
  const Term result(op, std::string_view(text).substr(arrow + 2));
  for (const Label label : result.letters) {
    if (used.find(label) == Labels::npos) fail(op, "{} is in no operand.", describe(label));
    if (std::ranges::count(result.letters, label) > 1) {
      fail(op, "{} is in the output twice.", describe(label));
    }
  }
  output = result.labels(most_hidden);
}

double Equation::size(const LabelSet& labels) const {
  double product = 1;
  for (int label = 0; label < kLabelCount; ++label) {
    if (labels[label]) product *= static_cast<double>(extents[label]);
  }
  return product;
}

std::vector<Contraction> plan_contractions(const Equation& equation) {
  const LabelSet output = label_set(equation.output);
  std::vector<LabelSet> terms;
  std::ranges::transform(equation.inputs, std::back_inserter(terms), label_set);
  if (terms.size() == 1) return {{{0}, terms[0], output}};
  std::vector<Contraction> steps;
  while (terms.size() > 2) {
    std::optional<std::tuple<bool, double, double>> least;
    Contraction& best = steps.emplace_back();
    for (int i = 0; i < std::ssize(terms); ++i) {
      for (int j = i + 1; j < std::ssize(terms); ++j) {
        LabelSet needed = output;
        for (int other = 0; other < std::ssize(terms); ++other) {
          if (other != i && other != j) needed |= terms[other];
        }
        const LabelSet both = terms[i] | terms[j];
        const double growth =
            equation.size(both & needed) - equation.size(terms[i]) - equation.size(terms[j]);
        const std::tuple cost((terms[i] & terms[j]).none(), growth, equation.size(both));
        if (least && cost >= *least) continue;
        least = cost;
        best = {{i, j}, both, both & needed};
      }
    }
    terms.erase(terms.begin() + best.operands[1]);
    terms.erase(terms.begin() + best.operands[0]);
    terms.push_back(best.kept);
  }
  steps.push_back({{0, 1}, terms[0] | terms[1], output});
  return steps;
}

}  // namespace wootz
