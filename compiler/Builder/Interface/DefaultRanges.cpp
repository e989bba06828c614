#include "compiler/Builder/Interface/DefaultRanges.h"

#include "compiler/Builder/Core/GraphState.h"

namespace modelc {

/// Other symbols may have any value in their ranges.
static bool mayHold(const Size &slack, const std::string &name, int64_t value) {
  auto fix = [&](const Atom &leaf) {
    return leaf.name == name ? std::optional<Size>(value) : std::nullopt;
  };
  return slack.substitute(fix).getMax() >= 0;
}

bool widenDefaults(const GraphState &graph, InputOverrides &overrides) {
  if (!overrides.widerDefaults.empty())
    return false;
  int64_t most = overrides.otherAxesDefault;
  std::map<std::string, std::set<Size, SizeOrder>> checksOfSymbols;
  for (const Size &slack : graph.checked)
    slack.forEachLeaf([&](const Atom &symbol) {
      if (symbol.bounds.min == 1 && symbol.bounds.max == most &&
          !overrides.ranges.contains(symbol.name))
        checksOfSymbols[symbol.name].insert(slack);
    });
  for (const auto &[name, checks] : checksOfSymbols) {
    int64_t least = 1;
    auto holds = [&](const Size &slack) { return mayHold(slack, name, least); };
    while (least <= most && !llvm::all_of(checks, holds))
      ++least;
    if (least <= most && 4 * least > most)
      overrides.widerDefaults[name] = static_cast<int64_t>(llvm::PowerOf2Ceil(4 * least));
  }
  if (graph.hasDefaultLength && graph.otherDefaults.size() == 1)
    overrides.widerDefaults.try_emplace(*graph.otherDefaults.begin(), 4 * most);
  return !overrides.widerDefaults.empty();
}

} // namespace modelc
