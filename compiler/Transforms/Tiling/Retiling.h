// Replaces the tilings that ChooseTilings gave by measured ones.
#pragma once

#include "compiler/Target/TuningFile.h"
#include "dialects/Graph/Graph.h"

#include <set>

namespace modelc {

std::string printTiling(graph::TilingAttr tiling);

/// The other legal tilings of a tiled dispatch, the most promising first.
std::vector<graph::TilingAttr> getOtherTilings(graph::DispatchOp dispatch);

/// Takes only tilings that are legal, whatever the file says. Returns the keys that it took.
std::set<std::string> applyTuning(mlir::ModuleOp module, const Tuning &tuning);

/// A corrected formula changes its dispatch's key. So where an earlier compiler's file has shown,
/// by keys among `taken`, that it is for this model and target, its other entries go to the
/// dispatches of their nodes. Returns the keys of those.
std::set<std::string> applyTuningByNode(mlir::ModuleOp module, const Tuning &tuning,
                                        const std::set<std::string> &taken);

} // namespace modelc
