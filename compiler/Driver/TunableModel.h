// The compiler's side of `modelc tune`: a model whose dispatches have their first tilings, and from
// which bundles are made for timing.
#pragma once

#include "compiler/Target/TuningFile.h"

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace mlir {
class Operation;
} // namespace mlir

namespace modelc {

class WeightStore;

/// All the dispatches that have one key.
struct TunableDispatch {
  std::string key;
  std::string node;
  std::string tiling;
  /// The other legal tilings, the most promising first.
  std::vector<std::string> candidates;
  /// An estimate of the work of them all.
  double cost = 0;
  mlir::Operation *first = nullptr;
};

/// Its functions throw a Refusal.
class TunableModel {
public:
  /// Takes a module from its tilings to SPIR-V.
  using Finish = std::function<void(mlir::Operation *module)>;

  TunableModel(mlir::Operation *module, const WeightStore &weights, Finish finish)
      : module(module), weights(weights), finish(std::move(finish)) {}

  /// Those that have candidates. A symbol that is not in `sizes` counts at its maximum.
  std::vector<TunableDispatch> listDispatches(const std::map<std::string, int64_t> &sizes) const;

  /// Writes the dispatch as a model of its own. The first program has the present tiling. Returns
  /// the program of each of `tilings`, or zero for one that does not compile.
  std::vector<uint32_t> writeCandidates(const TunableDispatch &dispatch,
                                        std::span<const std::string> tilings,
                                        const std::string &path) const;

  /// Writes the whole model, with one program for each tuning.
  void writeModel(std::span<const Tuning> tunings, const std::string &path) const;

private:
  mlir::Operation *module;
  const WeightStore &weights;
  Finish finish;
};

} // namespace modelc
