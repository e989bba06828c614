// Gives each dispatch the first of its candidates (TilingCandidates.cpp). It may get variants too.
#include "compiler/Analysis/Explain.h"
#include "compiler/Target/TilingLimits.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Tiling/TilingCandidates.h"

using namespace mlir;

namespace modelc {
#define GEN_PASS_DEF_CHOOSETILINGS
#include "compiler/Transforms/Passes.h.inc"
namespace {

/// The row that `name`, such as "map:2", stands for.
FailureOr<const TileRow *> findRow(StringRef name, Operation *model) {
  base::TargetAttr target = getTarget(model);
  const Family &family = getFamily(target.getFamily());
  auto [kind, number] = name.split(':');
  size_t index = 0;
  if (!llvm::is_contained({"attention", "contraction", "map", "row"}, kind) ||
      number.getAsInteger(10, index))
    return emitError(model->getLoc())
           << "'" << name << "' is not attention:N, contraction:N, map:N or row:N";
  graph::Generator generator = *graph::symbolizeGenerator(kind);
  std::span<const TileRow> table = kind == "map"         ? family.map
                                   : kind == "row"       ? family.splitRow
                                   : kind == "attention" ? family.attention
                                                         : family.contraction;
  if (index >= table.size())
    return emitError(model->getLoc()) << "the " << kind << " table has " << table.size() << " rows";
  TileRow row = table[index];
  row.splitRows = row.splitRows || kind == "row";
  graph::TilingAttr tiling = createTiling(row, generator, target);
  if (std::optional<std::string> obstacle = findObstacle(tiling, target, target.getMatrixDot()))
    return emitError(model->getLoc())
           << name << " (" << describeTiling(tiling) << ") is not legal: " << *obstacle;
  return &table[index];
}

class ChooseTilings : public impl::ChooseTilingsBase<ChooseTilings> {
public:
  using ChooseTilingsBase::ChooseTilingsBase;

private:
  void runOnOperation() override {
    FailureOr<const TileRow *> wanted = nullptr;
    if (!forced.empty() && failed(wanted = findRow(forced, getOperation())))
      return signalPassFailure();
    bool isTaken = false;
    for (graph::DispatchOp dispatch : graph::getOpsInOrder<graph::DispatchOp>(getOperation()))
      if (!dispatch.getTiling())
        isTaken |= choose(dispatch, *wanted);
    if (*wanted && !isTaken) {
      emitError(getOperation().getLoc()) << "no dispatch can take " << forced.getValue();
      signalPassFailure();
    }
  }

  /// True if the dispatch takes the row that is wanted.
  static bool choose(graph::DispatchOp dispatch, const TileRow *wanted) {
    std::vector<TilingCandidate> ranked = rankTilings(dispatch);
    auto found = std::ranges::find(ranked, wanted, &TilingCandidate::row);
    const TilingCandidate &chosen = found != ranked.end() ? *found : ranked.front();
    dispatch.setAxesAttr(chosen.axes);
    dispatch.setTilingAttr(chosen.tiling);
    for (const TilingCandidate &candidate : ranked)
      explain(Topic::Tiling, dispatch.getLoc(), "{0} {1}, rated {2:f3}",
              &candidate == &chosen ? "takes" : "not", describeTiling(candidate.tiling),
              candidate.rating);
    if (SmallVector<Attribute> variants = findVariants(dispatch, chosen);
        !wanted && !variants.empty())
      dispatch.setVariantsAttr(ArrayAttr::get(dispatch.getContext(), variants));
    return found != ranked.end();
  }
};

} // namespace
} // namespace modelc
