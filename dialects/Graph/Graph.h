#pragma once

#include "dialects/Base/Base.h"
#include "dialects/Graph/Grid.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/Graph/GraphDialect.h.inc"
#include "dialects/Graph/GraphEnums.h.inc"
// The interfaces need the enums.
#include "dialects/Graph/GraphAttrInterfaces.h.inc"
#include "dialects/Graph/GraphInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Graph/GraphAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/Graph/GraphOps.h.inc"

namespace modelc::graph {

/// On each argument and result of the model's function: a dictionary with the `name`, `type` and
/// `shape` that the user sees. The tensor itself may hold the same bytes under another type.
constexpr llvm::StringLiteral kPortAttribute = "graph.port";

/// In place of the port, on an argument that is a state: the same dictionary. Its elements lie at
/// the upper bounds of `shape`, or at its rooms. `next` is the shape that a run leaves, and with
/// `appends` a run writes only beyond `shape`.
constexpr llvm::StringLiteral kStateAttribute = "graph.state";
/// In place of the port, on the result that is a state's next value: that argument's number.
constexpr llvm::StringLiteral kNextStateAttribute = "graph.next_state";

/// On a contraction's generic, a unit attribute: its operands may be rounded to f16.
constexpr llvm::StringLiteral kHalfOperandsAttribute = "graph.half_operands";
/// The same, but they must be, whatever the target. It stands in for cooperative matrices, so
/// the contraction then takes none.
constexpr llvm::StringLiteral kRoundedOperandsAttribute = "graph.rounded_operands";

/// On a constant, a unit attribute: it is stored times a large factor, so sums of its products may
/// not fit f16.
constexpr llvm::StringLiteral kMagnifiedAttribute = "graph.magnified";
/// On a weight's `graph.dequantize`, a unit attribute: the model lets a matmul with this weight
/// quantise its activations to 8 bits.
constexpr llvm::StringLiteral kByteOperandsAttribute = "graph.byte_operands";

/// On a division, square root or power in a generic's body, a unit attribute: the result must be
/// correctly rounded.
constexpr llvm::StringLiteral kExactAttribute = "graph.exact";

/// On a part of a concatenation: an `IndexMapAttr` from the indices of its result to offsets in the
/// whole, where it is stored instead.
constexpr llvm::StringLiteral kPlacementAttribute = "graph.placement";

/// On a generic in a constant, an integer: a program may run it on the device as it loads. It keeps
/// that many low bits of each input.
constexpr llvm::StringLiteral kPackingAttribute = "graph.packing";
/// On a dispatch, an integer: the most bytes of an input that one launch may bind.
constexpr llvm::StringLiteral kInputReachAttribute = "graph.input_reach";

/// A transpose: result axis `i` is source axis `permutation[i]`.
mlir::Value createTranspose(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                            const Axes &permutation);

/// On a dispatch or a constant, a unit attribute: its results may be stored as f16.
constexpr llvm::StringLiteral kHalfStorageAttribute = "graph.half_storage";

/// Gives a dispatch another input. Inside it, `restore` makes the old value from the new argument.
void replaceInput(mlir::OpOperand &input, mlir::Value replacement,
                  llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::Value)> restore);

/// The function's ops in program order, with those inside branches and loops.
llvm::SmallVector<mlir::Operation *> getOpsInOrder(mlir::Operation *function);

template <typename Op>
llvm::SmallVector<Op> getOpsInOrder(mlir::Operation *function) {
  llvm::SmallVector<Op> ops;
  for (mlir::Operation *op : getOpsInOrder(function))
    if (auto match = llvm::dyn_cast<Op>(op))
      ops.push_back(match);
  return ops;
}

/// Whether the op decides where its elements go, so that they cannot be asked for one by one.
bool storesItself(mlir::Operation *op);
/// The nodes whose work in this dispatch can fail a run.
llvm::SmallVector<mlir::Location> findChecks(DispatchOp dispatch);

/// The value that a block ending in `graph.yield` gives.
mlir::Value getYielded(mlir::Block &block);

mlir::LogicalResult verifyGrid(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                               const Grid &grid);
/// Whether the tiling suits the dispatch's shapes and its target.
mlir::LogicalResult verifyTiling(DispatchOp dispatch, TilingAttr tiling);

} // namespace modelc::graph
