#include "compiler/Builder/Sizes/LooseSizes.h"

#include "compiler/Builder/Core/GraphState.h"
#include "compiler/Support/SizeNames.h"

namespace modelc {

bool tieSizes(Builder &builder, const Size &slack) {
  std::map<std::string, std::string> &loose = builder.getGraph().looseSizes;
  if (loose.empty() || isNonNegative(slack))
    return false;
  std::map<std::string, std::set<std::string>> groups;
  Size tied = slack.substitute([&](const Atom &leaf) -> std::optional<Size> {
    if (leaf.hasIndex)
      return std::nullopt;
    groups[getDeclaredName(leaf.name)].insert(loose.contains(leaf.name) ? loose[leaf.name]
                                                                        : leaf.name);
    return Size::symbol(getDeclaredName(leaf.name), leaf.bounds.min, leaf.bounds.max);
  });
  if (tied == slack || !isNonNegative(tied))
    return false;
  for (std::string &leader : llvm::make_second_range(loose))
    if (const std::set<std::string> &group = groups[getDeclaredName(leader)];
        group.contains(leader))
      leader = *group.begin();
  if (llvm::all_of(llvm::make_second_range(loose),
                   [](const std::string &leader) { return leader == getDeclaredName(leader); }))
    throw AllSizesTied();
  return true;
}

bool noteRankDecider(Builder &builder, const Size &size) {
  GraphState &graph = builder.getGraph();
  const Atom *symbol = size.asAtom();
  if (!symbol || !symbol->isLeaf() || symbol->bounds.min > 1 || symbol->bounds.max < 2 ||
      graph.symbolNames.contains(symbol->name) || graph.hostSymbolNames.contains(symbol->name))
    return false;
  if (graph.rankDecider.empty())
    graph.rankDecider = symbol->name;
  return graph.servesOneElsewhere && graph.rankDecider == symbol->name;
}

} // namespace modelc
