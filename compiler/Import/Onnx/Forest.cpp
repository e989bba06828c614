#include "compiler/Import/Onnx/Forest.h"

#include "compiler/Builder/Core/Control.h"
#include "compiler/Builder/Core/Limits.h"
#include "compiler/Import/Onnx/Lists.h"

#include "llvm/ADT/DenseMap.h"

#include <cmath>

namespace modelc::onnx_import {
namespace {

using enum ElementType;

constexpr int kOutcomeBits = 4;

/// The nodes of each tree lie together, children first. A leaf is its own child, so a walk may go
/// on after it has arrived.
struct Layout {
  std::vector<const TreeNode *> nodes;
  /// For each node, the place of its false child and then of its true one.
  std::vector<int32_t> children;
  /// A tree's root is its last node.
  std::vector<int32_t> roots;
  int64_t depth = 0;

  int32_t getFirst(size_t tree) const { return tree == 0 ? 0 : roots[tree - 1] + 1; }
};

/// Without recursion, because a file decides the depth.
void layOutTree(Builder &builder, const Forest &forest, size_t root, Layout &layout) {
  struct Visit {
    int32_t place = -1;
    int64_t height = 0;
  };
  llvm::DenseMap<size_t, Visit> visits = {{root, {}}};
  std::vector<size_t> path = {root};
  auto descend = [&](size_t child) {
    auto [visit, isNew] = visits.try_emplace(child);
    if (isNew)
      path.push_back(child);
    else if (visit->second.place < 0)
      refuse("a tree has a cycle");
    return isNew;
  };
  while (!path.empty()) {
    const TreeNode &node = forest.nodes[path.back()];
    if (!node.isLeaf && (descend(node.ifFalse) || descend(node.ifTrue)))
      continue;
    spendSteps(builder, 1);
    Visit own = {static_cast<int32_t>(layout.nodes.size())};
    for (size_t child : {node.ifFalse, node.ifTrue}) {
      layout.children.push_back(node.isLeaf ? own.place : visits[child].place);
      own.height = node.isLeaf ? 0 : std::max(own.height, visits[child].height + 1);
    }
    layout.nodes.push_back(&node);
    visits[path.back()] = own;
    path.pop_back();
  }
  layout.roots.push_back(visits[root].place);
  layout.depth = std::max(layout.depth, visits[root].height);
}

Tensor makeNumbers(const Tensor &like, const std::vector<double> &values) {
  return like.getType() == Float64 ? makeList(like.getBuilder(), Float64, values)
                                   : makeList(like.getBuilder(), values);
}

Tensor lookUp(const Tensor &table, const Tensor &places) {
  return take(table, places, 0, OutOfRange::Impossible);
}

/// The place of each sample's leaf in each tree.
Tensor findLeaves(const Layout &layout, const Tensor &features) {
  Builder &builder = features.getBuilder();
  std::vector<int32_t> testList;
  std::vector<double> thresholdList;
  int64_t needed = 0;
  for (const TreeNode *node : layout.nodes) {
    int64_t feature = node->isLeaf ? 0 : node->feature;
    if (feature < 0 || feature > INT32_MAX >> kOutcomeBits)
      refuse("a branch tests feature {0}, which is out of range", feature);
    needed = std::max(needed, feature + 1);
    testList.push_back(static_cast<int32_t>(feature << kOutcomeBits) | node->outcomes);
    thresholdList.push_back(node->threshold);
  }
  builder.require(features.getExtent(1) - needed,
                  "the trees need " + std::to_string(needed) + " features");
  Tensor tests = makeList(builder, Int32, testList);
  Tensor thresholds = makeNumbers(features, thresholdList);
  Tensor children = makeList(builder, Int32, layout.children);
  Shape shape = {features.getExtent(0), std::ssize(layout.roots)};
  auto descend = [&](const Tensor &, const Tensors &places) {
    Tensor test = lookUp(tests, places[0]), threshold = lookUp(thresholds, places[0]);
    Tensor x = gather(features, shape, indicesOf(shape),
                      {{1, shiftRight(test, like(test, kOutcomeBits))}}, OutOfRange::Impossible);
    Tensor outcome = where(
        isNaN(x), like(test, TreeNode::Missing),
        where(x < threshold, like(test, TreeNode::Less),
              where(x > threshold, like(test, TreeNode::Greater), like(test, TreeNode::Equal))));
    return Trip{{lookUp(children, 2 * places[0] + castTo((test & outcome) > 0, Int32))}};
  };
  Loop loop{.limit = builder.sizes({layout.depth}),
            .initial = {broadcastTo(makeList(builder, Int32, layout.roots), shape)}};
  return repeat(builder, loop, descend).carried[0];
}

/// A tree's votes for one target: a run of `weights`, with an entry for each of the tree's nodes.
struct Voter {
  int32_t tree;
  /// From the place of a node to its entry.
  int32_t shift;
};

double mergeVotes(Reduction merge, double earlier, double later) {
  return merge == Reduction::Min   ? std::fmin(earlier, later)
         : merge == Reduction::Max ? std::fmax(earlier, later)
                                   : (std::isnan(earlier) ? 0 : earlier) + later;
}

} // namespace

Tensor collectVotes(const Forest &forest, const Tensor &features, Reduction merge) {
  Builder &builder = features.getBuilder();
  if (forest.roots.empty() || forest.targets < 1 || forest.targets > INT32_MAX)
    refuse("it needs at least one tree and one target, but has {0} and {1}", forest.roots.size(),
           forest.targets);
  spendOnBytes(builder, forest.targets * sizeof(std::vector<Voter>));
  Layout layout;
  for (size_t root : forest.roots)
    layOutTree(builder, forest, root, layout);

  // The first run has no votes, and fills up the targets that have fewer voters than others.
  std::vector<double> weights(layout.roots[0] + 1, NAN);
  std::vector<std::vector<Voter>> voters(forest.targets);
  size_t most = 1;
  for (int32_t tree = 0; tree < std::ssize(layout.roots); ++tree) {
    int32_t first = layout.getFirst(tree), count = layout.roots[tree] + 1 - first;
    for (int32_t place = first; place < first + count; ++place)
      for (auto [target, weight] : layout.nodes[place]->votes) {
        if (target < 0 || target >= forest.targets)
          refuse("a leaf votes for target {0} of {1}", target, forest.targets);
        std::vector<Voter> &own = voters[target];
        if (own.empty() || own.back().tree != tree) {
          spendOnBytes(builder, count * sizeof(double));
          own.push_back({tree, static_cast<int32_t>(weights.size()) - first});
          weights.resize(weights.size() + count, NAN);
          most = std::max(most, own.size());
        }
        double &entry = weights[place + own.back().shift];
        entry = mergeVotes(merge, entry, weight);
      }
  }
  spendOnBytes(builder, voters.size() * most * sizeof(Voter));
  auto tabulate = [&](int32_t Voter::*field) {
    std::vector<int32_t> table;
    for (const std::vector<Voter> &own : voters)
      for (size_t i = 0; i < most; ++i)
        table.push_back(i < own.size() ? own[i].*field : 0);
    return reshape(makeList(builder, Int32, table), {forest.targets, static_cast<int64_t>(most)});
  };
  Tensor leaves =
      take(findLeaves(layout, features), tabulate(&Voter::tree), 1, OutOfRange::Impossible);
  return lookUp(makeNumbers(features, weights), leaves + tabulate(&Voter::shift));
}

} // namespace modelc::onnx_import
