// The passes that look at the values of weights. Printed IR does not hold those, so `modelc-opt`
// runs these passes with no store.
#pragma once

#include "compiler/Support/Precision.h"
#include "compiler/Weights/WeightStore.h"

#include "mlir/Pass/Pass.h"

namespace modelc {

std::unique_ptr<mlir::Pass> createFormIntegerProducts(WeightStore *store);
std::unique_ptr<mlir::Pass> createDropEmptyMasks(const WeightStore *store);
std::unique_ptr<mlir::Pass> createFindSpans(WeightStore *store);
std::unique_ptr<mlir::Pass> createMergeSmallOps(WeightStore *store, bool firstRules);
std::unique_ptr<mlir::Pass> createQuantizeWeights(WeightStore *store, const Precision &precision);
std::unique_ptr<mlir::Pass> createScaleHalfWeights(WeightStore *store, bool sumsHalves);
std::unique_ptr<mlir::Pass> createChoosePrecision(const WeightStore *store,
                                                  const Precision &precision);

} // namespace modelc
