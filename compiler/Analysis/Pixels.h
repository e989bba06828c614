// Dispatches in which one thread computes all the channels of a pixel.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// On such a dispatch: the axes of its domain that are the channels.
constexpr llvm::StringLiteral kChannelAxesAttribute = "graph.channel_axes";
/// On a matmul in it: the axes of the result along which a thread sums all elements in one loop.
constexpr llvm::StringLiteral kSummedTogetherAttribute = "graph.summed_together";

/// Bounds the channels of any tensor in such a dispatch, and so the registers that it takes.
constexpr int64_t kMaxPixelChannels = 64;

/// Null for any other dispatch.
inline mlir::DenseI64ArrayAttr getChannelAxes(graph::DispatchOp dispatch) {
  return dispatch->getAttrOfType<mlir::DenseI64ArrayAttr>(kChannelAxesAttribute);
}

inline mlir::DenseI64ArrayAttr getAxesSummedTogether(mlir::linalg::GenericOp generic) {
  return generic->getAttrOfType<mlir::DenseI64ArrayAttr>(kSummedTogetherAttribute);
}

} // namespace modelc
