// A channel is the weights that one sum uses, or one row of a table.
#pragma once

#include "dialects/Graph/Graph.h"

namespace modelc {

/// The axes along a channel, or none if the operand is neither a factor nor a table.
Axes findChannelAxes(mlir::OpOperand &use);

} // namespace modelc
