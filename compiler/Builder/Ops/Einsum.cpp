#include "compiler/Builder/Ops/Einsum.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace modelc {
namespace {

/// A letter is its own label. The axes under an ellipsis are ..., -2, -1.
using Labels = std::vector<int64_t>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

Labels parseTerm(llvm::StringRef term, int64_t ellipsisRank) {
  auto [before, after] = term.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) || !llvm::all_of(after, llvm::isAlpha))
    refuse("'{0}' is not a list of letters with at most one ellipsis", term);
  Labels labels(before.begin(), before.end());
  for (int64_t label = -ellipsisRank; label < 0 && term.contains("..."); ++label)
    labels.push_back(label);
  llvm::append_range(labels, after);
  return labels;
}

int64_t findLabel(const Labels &labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

/// Takes the diagonal where a label repeats, and drops the axes that only broadcast.
Labelled simplify(const Labelled &operand, const std::map<int64_t, Size> &extents) {
  Labels labels;
  Shape shape, spread;
  for (auto [label, extent] : llvm::zip(operand.labels, operand.tensor.getShape())) {
    spread.push_back(extent == 1 ? extent : extents.at(label));
    if (extent != 1 && !llvm::is_contained(labels, label)) {
      labels.push_back(label);
      shape.push_back(spread.back());
    }
  }
  Indices all = indicesOf(shape), indices;
  for (auto [label, extent] : llvm::zip(operand.labels, spread))
    indices.push_back(extent == 1 ? Size(0) : all[findLabel(labels, label)]);
  return {view(broadcastTo(operand.tensor, spread), shape, indices), labels};
}

Labelled sumAllBut(const Labelled &operand, const Labels &needed) {
  Labels kept;
  Axes summed;
  for (auto [axis, label] : llvm::enumerate(operand.labels)) {
    if (llvm::is_contained(needed, label))
      kept.push_back(label);
    else
      summed.push_back(static_cast<int64_t>(axis));
  }
  return {squeeze(reduce(Reduction::Sum, operand.tensor, summed), summed), kept};
}

/// The operand with these axes, repeated along those that it lacks.
Tensor arrange(const Labelled &operand, const Labels &labels,
               const std::map<int64_t, Size> &extents) {
  Shape shape;
  for (int64_t label : labels)
    shape.push_back(extents.at(label));
  Indices all = indicesOf(shape), indices;
  for (int64_t label : operand.labels)
    indices.push_back(all[findLabel(labels, label)]);
  return view(operand.tensor, shape, indices);
}

/// `needed` lists the labels of the result, and then those of the operands that are still to come.
Labelled multiply(Labelled lhs, Labelled rhs, const Labels &needed,
                  const std::map<int64_t, Size> &extents) {
  auto sumOwnAxes = [&](const Labelled &operand, Labels others) {
    llvm::append_range(others, needed);
    return sumAllBut(operand, others);
  };
  lhs = sumOwnAxes(lhs, rhs.labels);
  rhs = sumOwnAxes(rhs, lhs.labels);
  Labels loops;
  for (int64_t label : needed)
    if (!llvm::is_contained(loops, label) &&
        (llvm::is_contained(lhs.labels, label) || llvm::is_contained(rhs.labels, label)))
      loops.push_back(label);
  Labels kept = loops;
  for (int64_t label : lhs.labels)
    if (!llvm::is_contained(kept, label))
      loops.push_back(label);
  if (loops == kept)
    return {arrange(lhs, kept, extents) * arrange(rhs, kept, extents), kept};
  auto toLoops = [&](Labels labels) {
    for (int64_t &label : labels)
      label = findLabel(loops, label);
    return labels;
  };
  return {contract(lhs.tensor, toLoops(lhs.labels), rhs.tensor, toLoops(rhs.labels), toLoops(kept)),
          kept};
}

} // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor> &operands) {
  std::string text(equation);
  std::erase(text, ' ');
  auto [left, right] = llvm::StringRef(text).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != operands.size())
    refuse("the equation has {0} operands, but there are {1}", terms.size(), operands.size());

  std::vector<Labelled> factors;
  std::map<int64_t, Size> extents;
  std::map<int64_t, int> uses;
  for (auto [term, operand] : llvm::zip(terms, operands)) {
    Labels labels = parseTerm(term, operand.getRank() - llvm::count_if(term, llvm::isAlpha));
    if (std::ssize(labels) != operand.getRank())
      refuse("'{0}' does not fit an operand of shape {1}", term, toString(operand.getShape()));
    for (auto [label, extent] : llvm::zip(labels, operand.getShape())) {
      Size &agreed = extents.try_emplace(label, extent).first->second;
      agreed = broadcastShapes(operand.getBuilder(), {agreed}, {extent})[0];
      ++uses[label];
    }
    factors.push_back({operand, labels});
  }

  Labels result;
  for (auto [label, count] : uses)
    if (label < 0 || count == 1)
      result.push_back(label);
  if (left.size() < text.size())
    result = parseTerm(right, llvm::count_if(result, [](int64_t label) { return label < 0; }));
  for (int64_t label : result)
    if (!uses.contains(label) || llvm::count(result, label) > 1)
      refuse("the result's '{0}' is repeated, or is in no operand", static_cast<char>(label));

  for (Labelled &factor : factors)
    factor = simplify(factor, extents);
  Labelled product = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels needed = result;
    for (const Labelled &later : llvm::drop_begin(factors, next + 1))
      llvm::append_range(needed, later.labels);
    product = multiply(product, factors[next], needed, extents);
  }
  return arrange(sumAllBut(product, result), result, extents);
}

} // namespace modelc
