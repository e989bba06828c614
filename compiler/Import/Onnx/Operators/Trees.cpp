// The tree ensembles of ai.onnx.ml: from their lists of attributes to a Forest, and from its votes
// to scores.
#include "compiler/Import/Onnx/Forest.h"
#include "compiler/Import/Onnx/Lists.h"
#include "compiler/Import/Onnx/Operators.h"
#include "compiler/Import/Onnx/Scores.h"

#include "onnx/onnx_pb.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <cstring>

namespace modelc::onnx_import {
namespace {

using enum TreeNode::Outcome;
using Numbers = std::vector<double>;

struct Mode {
  std::string_view name;
  int outcomes;
};
/// In the order of TreeEnsemble's numbers, whose next is membership of a set.
constexpr std::array<Mode, 6> kModes = {{{"BRANCH_LEQ", Less | Equal},
                                         {"BRANCH_LT", Less},
                                         {"BRANCH_GTE", Greater | Equal},
                                         {"BRANCH_GT", Greater},
                                         {"BRANCH_EQ", Equal},
                                         {"BRANCH_NEQ", Less | Greater | Missing}}};

template <typename Stored>
Numbers decode(const std::string &raw, const auto &listed) {
  std::vector<Stored> values(raw.size() / sizeof(Stored));
  if (values.empty())
    return Numbers(listed.begin(), listed.end());
  std::memcpy(values.data(), raw.data(), values.size() * sizeof(Stored));
  return Numbers(values.begin(), values.end());
}

Numbers readTensor(Node &n, const std::string &name) {
  const onnx::TensorProto &tensor = n.getTensorProto(name);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    refuse("attribute '{0}' must be stored in the model's own file", name);
  switch (tensor.data_type()) {
  case onnx::TensorProto::FLOAT:
    return decode<float>(tensor.raw_data(), tensor.float_data());
  case onnx::TensorProto::DOUBLE:
    return decode<double>(tensor.raw_data(), tensor.double_data());
  case onnx::TensorProto::UINT8:
    return decode<uint8_t>(tensor.raw_data(), tensor.int32_data());
  default:
    refuse("attribute '{0}' is supported as float32, float64 and uint8", name);
  }
}

/// A list of floats, which may be given as a tensor instead.
Numbers readList(Node &n, const std::string &name) {
  Numbers listed = n.getFloats(name, Numbers());
  return n.has(name + "_as_tensor") ? readTensor(n, name + "_as_tensor") : listed;
}

template <typename List>
List requireLength(List list, size_t length, std::string_view name) {
  if (list.size() != length)
    refuse("attribute '{0}' has {1} entries, not {2}", name, list.size(), length);
  return list;
}

Axes readInts(Node &n, const std::string &name, size_t length) {
  return requireLength(n.getInts(name), length, name);
}

/// The tests of `count` branches, but for their modes and children.
std::vector<TreeNode> readBranches(Node &n, size_t count, const Numbers &thresholds) {
  n.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  Axes features = readInts(n, "nodes_featureids", count);
  Axes tracks = n.getInts("nodes_missing_value_tracks_true", Axes());
  tracks.resize(count);
  std::vector<TreeNode> nodes;
  for (auto [feature, threshold, tracksTrue] : llvm::zip(features, thresholds, tracks))
    nodes.push_back({false, feature, threshold, tracksTrue ? Missing : 0});
  return nodes;
}

/// The regressor and the classifier name a node by two ids. `prefix` is "target" or "class".
Forest readListedForest(Node &n, const std::string &prefix, int64_t targets) {
  Axes trees = n.getInts("nodes_treeids");
  size_t count = trees.size();
  Forest forest{.nodes = readBranches(
                    n, count, requireLength(readList(n, "nodes_values"), count, "nodes_values")),
                .targets = targets};
  std::map<std::pair<int64_t, int64_t>, size_t> places;
  std::set<int64_t> begun;
  for (auto [place, tree, id] : llvm::enumerate(trees, readInts(n, "nodes_nodeids", count))) {
    if (!places.try_emplace({tree, id}, place).second)
      refuse("tree {0} has node {1} twice", tree, id);
    if (begun.insert(tree).second)
      forest.roots.push_back(place);
  }
  auto find = [&](int64_t tree, int64_t id) {
    auto found = places.find({tree, id});
    if (found == places.end())
      refuse("tree {0} has no node {1}", tree, id);
    return found->second;
  };
  for (auto [node, tree, name, ifTrue, ifFalse] : llvm::zip(
           forest.nodes, trees, requireLength(n.getStrings("nodes_modes"), count, "nodes_modes"),
           readInts(n, "nodes_truenodeids", count), readInts(n, "nodes_falsenodeids", count))) {
    node.isLeaf = name == "LEAF";
    if (node.isLeaf)
      continue;
    const auto *mode = std::ranges::find(kModes, name, &Mode::name);
    if (mode == kModes.end())
      refuse("'{0}' is not a mode of a node", name);
    node.outcomes |= mode->outcomes;
    node.ifTrue = find(tree, ifTrue);
    node.ifFalse = find(tree, ifFalse);
  }
  Numbers weights = readList(n, prefix + "_weights");
  for (auto [tree, id, target, weight] :
       llvm::zip(readInts(n, prefix + "_treeids", weights.size()),
                 readInts(n, prefix + "_nodeids", weights.size()),
                 readInts(n, prefix + "_ids", weights.size()), weights))
    forest.nodes[find(tree, id)].votes.push_back({target, weight});
  return forest;
}

/// A binary search for the feature among sorted `members`, in place of `branch`.
TreeNode searchMembers(Forest &forest, TreeNode branch, std::span<const double> members) {
  if (members.size() <= 1) {
    branch.threshold = members.empty() ? 0 : members[0];
    branch.outcomes |= members.empty() ? 0 : Equal;
    return branch;
  }
  auto add = [&](std::span<const double> part) {
    forest.nodes.push_back(searchMembers(forest, branch, part));
    return forest.nodes.size() - 1;
  };
  size_t half = members.size() / 2;
  size_t lower = add(members.first(half)), upper = add(members.subspan(half));
  return {false, branch.feature, members[half], Less, lower, upper};
}

/// TreeEnsemble numbers its branches and its leaves apart.
Forest readIndexedForest(Node &n) {
  Numbers modes = readTensor(n, "nodes_modes"), weights = readTensor(n, "leaf_weights");
  size_t count = modes.size();
  Forest forest{.nodes = readBranches(
                    n, count, requireLength(readTensor(n, "nodes_splits"), count, "nodes_splits")),
                .targets = n.getInt("n_targets")};
  for (auto [target, weight] : llvm::zip(readInts(n, "leaf_targetids", weights.size()), weights))
    forest.nodes.push_back({.votes = {{target, weight}}});
  auto find = [&](int64_t number, bool isLeaf) {
    if (static_cast<size_t>(number) >= (isLeaf ? weights.size() : count))
      refuse("there is no {0} {1}", isLeaf ? "leaf" : "node", number);
    return number + (isLeaf ? count : 0);
  };
  for (int64_t root : n.getInts("tree_roots"))
    forest.roots.push_back(find(root, false));
  for (auto [side, child] :
       {std::pair("nodes_true", &TreeNode::ifTrue), std::pair("nodes_false", &TreeNode::ifFalse)})
    for (auto [node, number, isLeaf] :
         llvm::zip(forest.nodes, readInts(n, side + std::string("nodeids"), count),
                   readInts(n, side + std::string("leafs"), count)))
      node.*child = find(number, isLeaf != 0);

  // A NaN ends each set.
  Numbers sets = n.has("membership_values") ? readTensor(n, "membership_values") : Numbers();
  auto next = sets.begin();
  for (auto [place, mode] : llvm::enumerate(modes)) {
    if (!(mode >= 0 && mode <= kModes.size()))
      refuse("{0} is not a mode of a node", mode);
    if (mode < kModes.size()) {
      forest.nodes[place].outcomes |= kModes[static_cast<size_t>(mode)].outcomes;
      continue;
    }
    if (next == sets.end())
      refuse("membership_values has no set for node {0}", place);
    auto end = std::find_if(next, sets.end(), [](double value) { return std::isnan(value); });
    std::sort(next, end);
    TreeNode search = searchMembers(forest, forest.nodes[place], {next, end});
    forest.nodes[place] = search;
    next = end == sets.end() ? end : end + 1;
  }
  return forest;
}

struct Tally {
  /// A target that gets no vote scores zero.
  Tensor scores, hasVotes;
};

Tally tally(Node &n, const Forest &forest, std::string_view aggregate) {
  Tensor x = toFeatures(n[0]);
  if (n[0].getType() == ElementType::Float64)
    x = reshape(n[0], x.getShape());
  Reduction kind = aggregate == "MIN"   ? Reduction::Min
                   : aggregate == "MAX" ? Reduction::Max
                                        : Reduction::Sum;
  Tensor votes = collectVotes(forest, x, kind), abstains = isNaN(votes);
  auto overVoters = [](Reduction reduction, const Tensor &each) {
    return squeeze(reduce(reduction, each, {2}), {2});
  };
  Tensor hasVotes = overVoters(Reduction::Max, castTo(~abstains, ElementType::Int32)) > 0;
  double neutral = kind == Reduction::Sum ? 0 : kind == Reduction::Min ? INFINITY : -INFINITY;
  Tensor scores = overVoters(kind, where(abstains, like(votes, neutral), votes));
  if (kind != Reduction::Sum)
    scores = where(hasVotes, scores, like(scores, 0));
  if (aggregate == "AVERAGE")
    scores = scores / static_cast<double>(forest.roots.size());
  return {scores, hasVotes};
}

Tensor addBase(const Tensor &scores, const Numbers &base) {
  Tensor single = castTo(scores, ElementType::Float32);
  return base.empty()
             ? single
             : single + broadcastTo(makeList(scores.getBuilder(), base), scores.getShape());
}

void noteDeparture(Node &n, const std::string &what) {
  n.builder.note("ONNX Runtime departs from the standard for " + what +
                 ", so its results may differ");
}

Tensor transformTargets(Node &n, const Tensor &scores, const std::string &transform) {
  if (scores.getExtent(1) == 1 && transform != "NONE")
    noteDeparture(n, "trees with one target and a post_transform");
  return transformScores(transform, scores);
}

Tensor buildRegressor(Node &n) {
  Forest forest = readListedForest(n, "target", n.getInt("n_targets"));
  std::string aggregate = n.getChoice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  return transformTargets(
      n, addBase(tally(n, forest, aggregate).scores, readList(n, "base_values")), getTransform(n));
}

/// Converters give two classes one score, as votes for class 0 that speak for class 1. It is a
/// probability if no vote is negative and there is no transform, and otherwise a margin.
Results classifyByOneScore(Node &n, Forest forest, const Tensor &labels, const Numbers &base) {
  bool isPositive = llvm::all_of(forest.nodes, [](const TreeNode &node) {
    return llvm::all_of(node.votes, [](const TreeNode::Vote &vote) { return vote.weight >= 0; });
  });
  std::string transform = getTransform(n);
  if (transform != "NONE" && (transform != "LOGISTIC" || isPositive))
    noteDeparture(n, "these two-class trees with a post_transform");
  forest.targets = 1;
  Tensor score = addBase(tally(n, forest, "SUM").scores, base);
  Tensor both = concat({isPositive && transform == "NONE" ? 1 - score : -score, score}, 1);
  return {pickLabels(labels, both), transformScores(transform, both)};
}

Results buildClassifier(Node &n) {
  Tensor labels = getLabels(n, "classlabels_int64s");
  Forest forest = readListedForest(n, "class", labels.getExtent(0).getMax());
  Numbers base = readList(n, "base_values");
  if (forest.targets == 2) {
    if (base.size() < 2 && llvm::all_of(n.getInts("class_ids"), std::logical_not()))
      return classifyByOneScore(n, std::move(forest), labels, base);
    noteDeparture(n, "two-class trees that score each class");
  }
  Tally votes = tally(n, forest, "SUM");
  Tensor scores = addBase(votes.scores, base);
  // A class with neither a vote nor a base value cannot win.
  Tensor ranks = base.empty() && forest.targets > 2
                     ? where(votes.hasVotes, scores, like(scores, -INFINITY))
                     : scores;
  return {pickLabels(labels, ranks), transformScores(n, scores)};
}

Tensor buildEnsemble(Node &n) {
  auto choose = [&](const char *name, int64_t fallback, const std::vector<std::string> &choices) {
    int64_t number = n.getInt(name, fallback);
    if (static_cast<size_t>(number) >= choices.size())
      refuse("{0} {1} is not supported", name, number);
    return choices[number];
  };
  std::string aggregate = choose("aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"});
  Tensor scores = tally(n, readIndexedForest(n), aggregate).scores;
  return castTo(transformTargets(n, scores, choose("post_transform", 0, getTransforms())),
                n[0].getType());
}

} // namespace

Operators getTreeOperators() {
  const std::string domain = "ai.onnx.ml";
  return {
      {"TreeEnsemble", 5, buildEnsemble, domain},
      {"TreeEnsembleClassifier", 1, buildClassifier, domain},
      {"TreeEnsembleRegressor", 1, buildRegressor, domain},
  };
}

} // namespace modelc::onnx_import
