#include "compiler/Builder/Interface/StateSizes.h"

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {
namespace {

bool mentions(const Size &size, const std::string &name) {
  bool found = false;
  size.forEachLeaf([&](const Atom &leaf) { found = found || leaf.name == name; });
  return found;
}

/// A symbolic axis of a state, and what the graph says about it.
struct Axis {
  std::string name;
  Size extent, next;
  /// The slacks of the checks that mention it.
  std::vector<Size> demands;

  /// Whether two runs on the smallest inputs leave more than one does.
  bool keepsGrowing() const {
    auto run = [&](const Size &length) {
      return next.substitute([&](const Atom &leaf) {
        return leaf.name == name ? length : Size(std::max<int64_t>(leaf.bounds.min, 1));
      });
    };
    return run(run(0)).getMax() > run(0).getMax();
  }

  /// As the length of the last run's input is, in a state that keeps that input.
  bool isFree() const { return demands.empty() && !next.isConstant() && !mentions(next, name); }

  /// Whether the graph shows that the axis is meant to be `size`, if all the `unknown` ones are.
  bool isMeantToBe(const Size &size, const std::set<std::string> &unknown) const {
    auto assume = [&](const Size &formula) {
      return formula.substitute([&](const Atom &leaf) {
        return unknown.contains(leaf.name) ? std::optional(size) : std::nullopt;
      });
    };
    if (next != extent && assume(next) == size)
      return true;
    // A demand that the next size meets as well, such as "not empty", shows nothing.
    return llvm::any_of(demands, [&](const Size &slack) {
      return isNonNegative(assume(slack)) && !isNonNegative(slack.substitute([&](const Atom &leaf) {
               return leaf.name == name ? std::optional(size + 1) : std::nullopt;
             }));
    });
  }
};

/// Nothing for a size that the graph leaves open.
std::optional<DeclaredSize> chooseTie(const Axis &axis, const std::set<std::string> &unknown,
                                      Shape candidates) {
  if (axis.next.isConstant())
    return axis.next.getConstantTerm();
  // Anything broadcasts with 1, so that shows nothing.
  std::erase(candidates, Size(1));
  std::ranges::stable_partition(candidates, [](const Size &size) { return !size.isConstant(); });
  for (const Size &size : candidates)
    if (axis.isMeantToBe(size, unknown))
      return size.isConstant() ? DeclaredSize(size.getConstantTerm()) : getSymbolName(size);
  return std::nullopt;
}

} // namespace

std::optional<StateSizes> reviseStateSizes(const std::vector<State> &states,
                                           const std::set<std::string> &guessed, const Shape &fed,
                                           std::set<std::string> seen) {
  StateSizes sizes;
  bool wasRight = true;
  for (const State &state : states)
    for (auto [extent, next] : llvm::zip(state.old.getShape(), state.next.getShape())) {
      Axis axis{getSymbolName(extent), extent, next, {}};
      if (axis.name.empty() || !seen.insert(axis.name).second)
        continue;
      for (const Size &slack : state.old.getBuilder().getGraph().checked)
        if (mentions(slack, axis.name))
          axis.demands.push_back(slack);
      bool wasGuessed = guessed.contains(axis.name);
      bool grows = axis.keepsGrowing() || (wasGuessed && axis.isFree());
      std::optional<DeclaredSize> tie = chooseTie(axis, guessed, fed);
      if (grows)
        sizes.growing.insert(axis.name);
      else if (wasGuessed && (tie || !state.output.empty()))
        sizes.tied[axis.name] = tie.value_or(1);
      wasRight = wasRight && grows == wasGuessed;
    }
  return wasRight ? std::nullopt : std::optional(sizes);
}

} // namespace modelc
