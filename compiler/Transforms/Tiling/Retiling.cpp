#include "compiler/Transforms/Tiling/Retiling.h"

#include "compiler/Transforms/Tiling/TilingCandidates.h"
#include "compiler/Transforms/Tiling/TuningKeys.h"

#include "llvm/Support/Regex.h"

using namespace mlir;

namespace modelc {

std::string printTiling(graph::TilingAttr tiling) {
  std::string text;
  llvm::raw_string_ostream(text) << tiling;
  return StringRef(text).split('<').second.drop_back().str();
}

std::vector<graph::TilingAttr> getOtherTilings(graph::DispatchOp dispatch) {
  // The two lists take turns, or the variants of one row would crowd out all other rows.
  std::vector<TilingCandidate> lists[] = {rankTilings(dispatch),
                                          rankTilings(dispatch, /*withVariants=*/true)};
  std::vector<graph::TilingAttr> others;
  DenseSet<Attribute> seen = {dispatch.getTilingAttr()};
  size_t next[] = {0, 0};
  auto takeOne = [&](int which) {
    while (next[which] < lists[which].size()) {
      const TilingCandidate &candidate = lists[which][next[which]++];
      if (candidate.axes == dispatch.getAxesAttr() && seen.insert(candidate.tiling).second)
        return others.push_back(candidate.tiling);
    }
  };
  while (next[0] < lists[0].size() || next[1] < lists[1].size()) {
    takeOne(0);
    takeOne(1);
  }
  return others;
}

/// Their number follows from the subgroup width, which for Intel is not the first release's.
static std::string omitSubgroups(const std::string &tiling) {
  return llvm::Regex("matrix = [0-9]+").sub("matrix", tiling);
}

/// Any band is legal that is no taller than the matrices, and a file may name one that is no longer
/// a candidate.
static graph::TilingAttr takeBand(graph::TilingAttr tiling, StringRef printed,
                                  graph::DispatchOp dispatch) {
  auto matmul = dyn_cast<graph::ContractionTilingAttr>(tiling);
  if (!matmul)
    return tiling;
  int64_t band = 1;
  if (StringRef rest = printed.split("band = ").second;
      !rest.empty() && rest.consumeInteger(10, band))
    return tiling;
  Size rows =
      countElements(pick(dispatch.getDomain(), dispatch.getAxesAttr().getRows().asArrayRef()));
  if (band < 1 ||
      band >
          std::max<int64_t>(llvm::divideCeilSigned(rows.getMax(), matmul.getGrid().getHeight()), 1))
    return tiling;
  return graph::ContractionTilingAttr::get(
      matmul.getContext(), matmul.getWorkgroup(), matmul.getLanes(), matmul.getRows(),
      matmul.getColumns(), matmul.getVector(), matmul.getUnroll(), band, matmul.getSplitRows(),
      matmul.getSimd(), matmul.getSlices(), matmul.getStage(), matmul.getBuffers(),
      matmul.getMatrix(), matmul.getSplits(), matmul.getHalf(), matmul.getTexelBuffers());
}

/// False if the tiling is not legal for the dispatch.
static bool takeTiling(graph::DispatchOp dispatch, const std::string &printed) {
  std::vector<graph::TilingAttr> legal = getOtherTilings(dispatch);
  legal.push_back(dispatch.getTilingAttr());
  bool isTaken = false;
  for (graph::TilingAttr candidate : legal) {
    graph::TilingAttr tiling = takeBand(candidate, printed, dispatch);
    if (omitSubgroups(printTiling(tiling)) == omitSubgroups(printed)) {
      dispatch.setTilingAttr(tiling);
      isTaken = true;
    }
  }
  return isTaken;
}

static auto findEntry(graph::DispatchOp dispatch, const Tuning &tuning) {
  auto tuned = tuning.tilings.find(getTuningKey(dispatch));
  for (const std::string &key : getEarlierTuningKeys(dispatch))
    if (tuned == tuning.tilings.end())
      tuned = tuning.tilings.find(key);
  return tuned;
}

std::set<std::string> applyTuning(ModuleOp module, const Tuning &tuning) {
  std::set<std::string> taken;
  module.walk([&](graph::DispatchOp dispatch) {
    if (auto tuned = findEntry(dispatch, tuning);
        tuned != tuning.tilings.end() && takeTiling(dispatch, tuned->second.tiling))
      taken.insert(tuned->first);
  });
  return taken;
}

std::set<std::string> applyTuningByNode(ModuleOp module, const Tuning &tuning,
                                        const std::set<std::string> &taken) {
  std::set<std::string> files, placed;
  for (const std::string &key : taken)
    files.insert(tuning.tilings.at(key).earlierFile);
  files.erase("");
  if (files.empty() || taken.size() == tuning.tilings.size())
    return placed;

  // Those with no entry of their own. Equal layers stay together, under the first one's node.
  std::vector<std::vector<graph::DispatchOp>> groups;
  std::map<std::string, size_t> numbers;
  std::set<std::string> found;
  module.walk([&](graph::DispatchOp dispatch) {
    if (auto tuned = findEntry(dispatch, tuning); tuned != tuning.tilings.end()) {
      found.insert(tuned->first);
    } else if (dispatch.getTiling()) {
      auto [number, isNew] = numbers.emplace(getTuningKey(dispatch), groups.size());
      (isNew ? groups.emplace_back() : groups[number->second]).push_back(dispatch);
    }
  });
  std::ranges::stable_sort(groups, std::greater<>(), [](const auto &group) {
    return countElements(graph::DispatchOp(group[0]).getDomain()).getMax();
  });
  for (const auto &[key, tuned] : tuning.tilings) {
    if (found.contains(key) || !files.contains(tuned.earlierFile))
      continue;
    for (std::vector<graph::DispatchOp> &group : groups)
      if (!group.empty() && getTunedNode(group[0]) == tuned.node &&
          takeTiling(group[0], tuned.tiling)) {
        for (graph::DispatchOp equal : std::exchange(group, {}))
          takeTiling(equal, tuned.tiling);
        placed.insert(key);
        break;
      }
  }
  return placed;
}

} // namespace modelc
