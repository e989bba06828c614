// Most masks change at only a few keys of each query, which can be found without reading the rest.
// `key <= query + past` can change only next to `query + past`. So these five keys hold both ends
// of every run of equal elements:
//
//   0    query + past - 1    query + past    query + past + 1    keys - 1
#pragma once

#include "compiler/Arithmetic/Scalar.h"
#include "compiler/Weights/WeightStore.h"
#include "dialects/Graph/Generics.h"

namespace modelc {

struct KeySample {
  ScalarValue key;
  /// One of each tensor.
  llvm::SmallVector<ScalarValue, 2> elements;
};

using SampleCombiner = llvm::function_ref<mlir::Value(llvm::ArrayRef<KeySample>)>;

/// An i32 for each row of `tensors`, whose last axis is the keys and stays with an extent of 1. It
/// is `combine` of samples that include both ends of every run. Null if the runs are not known,
/// which may leave dead ops. Without a `store`, constants are not looked into.
mlir::Value combineKeySamples(mlir::OpBuilder &builder, mlir::ValueRange tensors,
                              WeightStore *store, SampleCombiner combine);

} // namespace modelc
