// Takes the recipe of a quantised weight apart, after views and concats have been folded into it.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// The codes, the zero points or the scales of a weight.
struct WeightPart {
  /// One element for each block. Null if the part is `uniform`.
  graph::ConstantOp constant;
  mlir::TypedAttr uniform;
  /// For each axis of the weight, how many neighbours share an element.
  std::vector<int64_t> blocks;
  /// What an element needs.
  int bits = 32;
  bool isSigned = false;
};

bool isQuantized(graph::ConstantOp weight);

/// In the order of `graph.dequantize`'s operands. The new constants follow `weight`.
std::vector<WeightPart> splitQuantized(graph::ConstantOp weight);

} // namespace modelc
