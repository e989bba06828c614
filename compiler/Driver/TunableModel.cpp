#include "compiler/Driver/TunableModel.h"

#include "compiler/Serialize/BundleWriter.h"
#include "compiler/Support/Error.h"
#include "compiler/Support/OutputFile.h"
#include "compiler/Transforms/Passes.h"
#include "compiler/Transforms/Tiling/Isolation.h"
#include "compiler/Transforms/Tiling/Retiling.h"
#include "compiler/Transforms/Tiling/TuningKeys.h"
#include "dialects/Graph/Generics.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace modelc {
namespace {

/// Storing an element takes about as long as this many steps of a loop.
constexpr double kStoreCost = 32;

double estimateCost(graph::DispatchOp dispatch, const std::map<std::string, int64_t> &sizes) {
  auto count = [&](const Shape &shape) {
    Size elements = countElements(shape).substitute([&](const Atom &leaf) -> std::optional<Size> {
      auto size = sizes.find(leaf.name);
      return size == sizes.end() ? std::nullopt : std::optional<Size>(size->second);
    });
    return static_cast<double>(elements.getMax());
  };
  double cost = kStoreCost * count(dispatch.getDomain());
  for (linalg::GenericOp generic : dispatch.getBody()->getOps<linalg::GenericOp>())
    cost += count(graph::getLoopExtents(generic));
  return cost;
}

void write(ArrayRef<OwningOpRef<ModuleOp>> programs, const WeightStore &weights,
           const std::string &path) {
  auto modules = llvm::map_to_vector(programs, [](const auto &program) { return *program; });
  replaceFile(path, [&](llvm::raw_pwrite_stream &stream) {
    writeBundle(modules, nullptr, {{{"main"}}}, weights, {}, std::nullopt, stream);
  });
}

} // namespace

std::vector<TunableDispatch>
TunableModel::listDispatches(const std::map<std::string, int64_t> &sizes) const {
  std::vector<TunableDispatch> list;
  std::map<std::string, size_t> places;
  module->walk([&](graph::DispatchOp dispatch) {
    auto [place, isNew] = places.emplace(getTuningKey(dispatch), list.size());
    if (isNew) {
      list.push_back({.key = place->first,
                      .node = getTunedNode(dispatch).str(),
                      .tiling = printTiling(dispatch.getTilingAttr()),
                      .first = dispatch});
      for (graph::TilingAttr tiling : getOtherTilings(dispatch))
        list.back().candidates.push_back(printTiling(tiling));
    }
    list[place->second].cost += estimateCost(dispatch, sizes);
  });
  std::erase_if(list, [](const TunableDispatch &each) { return each.candidates.empty(); });
  return list;
}

std::vector<uint32_t> TunableModel::writeCandidates(const TunableDispatch &dispatch,
                                                    std::span<const std::string> tilings,
                                                    const std::string &path) const {
  std::vector<OwningOpRef<ModuleOp>> programs;
  auto compile = [&](const std::string &tiling) -> uint32_t {
    OwningOpRef<ModuleOp> alone = isolateDispatch(cast<graph::DispatchOp>(dispatch.first));
    applyTuning(*alone, {.tilings = {{dispatch.key, {tiling}}}});
    // What lay in one arena now takes a binding each.
    PassManager passes(module->getContext());
    passes.addNestedPass<func::FuncOp>(createLimitBindings());
    passes.addNestedPass<func::FuncOp>(createChooseTilings());
    try {
      if (failed(passes.run(*alone)))
        return 0;
      finish(*alone);
    } catch (const Refusal &) {
      return 0;
    }
    programs.push_back(std::move(alone));
    return programs.size() - 1;
  };
  std::vector<uint32_t> numbers(tilings.size());
  compile(dispatch.tiling);
  if (programs.empty())
    return numbers;
  llvm::transform(tilings, numbers.begin(), compile);
  write(programs, weights, path);
  return numbers;
}

void TunableModel::writeModel(std::span<const Tuning> tunings, const std::string &path) const {
  std::vector<OwningOpRef<ModuleOp>> programs;
  for (const Tuning &tuning : tunings) {
    ModuleOp copy = *programs.emplace_back(cast<ModuleOp>(module->clone()));
    applyTuning(copy, tuning);
    finish(copy);
  }
  write(programs, weights, path);
}

} // namespace modelc
