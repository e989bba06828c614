// The base dialect, and how sizes, the target and source nodes sit in the IR.
#pragma once

#include "dialects/Base/Capabilities.h"
#include "dialects/Base/Shape.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Dialect.h"

namespace modelc {
// NOLINTNEXTLINE(readability-identifier-naming): LLVM finds it by this name.
inline llvm::hash_code hash_value(const Size &size) { return size.hash(); }
// NOLINTNEXTLINE(readability-identifier-naming)
inline llvm::hash_code hash_value(const Shape &shape) { return llvm::hash_combine_range(shape); }
} // namespace modelc

#include "dialects/Base/BaseDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/Base/BaseAttrs.h.inc"

namespace modelc {

mlir::RankedTensorType getTensorType(const Shape &shape, mlir::Type element);
Shape getShape(mlir::Type tensor);
inline Shape getShape(mlir::Value tensor) { return getShape(tensor.getType()); }
mlir::Type getElementType(mlir::Value tensor);

/// The type of an element once it is loaded: i8 and i16 become an i32 that is zero above them, and
/// f16 becomes f32.
mlir::Type getLoadedType(mlir::Type element);

/// Bytes in memory at the symbols' upper bounds. An `i1` takes a word.
int64_t getMaxBytes(mlir::Type tensor);

/// The target of the module around `op`: the portable one if the module names none.
base::TargetAttr getTarget(mlir::Operation *op);
void setTarget(mlir::ModuleOp module, base::TargetAttr target);
/// On a module, a target: the one that tuning files name for it. All tiers of a family have one.
constexpr llvm::StringLiteral kTunedAsAttribute = "base.tuned_as";

/// Marks an error that smaller ranges of the symbolic sizes would cure.
void blameRanges(mlir::InFlightDiagnostic &error);
bool blamesRanges(mlir::Diagnostic &error);

/// The location of a source node. `kind` is such as "Conv, opset 11".
mlir::Location getNodeLocation(mlir::MLIRContext *context, llvm::StringRef name,
                               llvm::StringRef kind);
/// Empty if the location is not a node's.
llvm::StringRef getNodeName(mlir::Location location);
/// Such as "node '/conv1' (Conv, opset 11)", or empty.
std::string describeNode(mlir::Location location);

} // namespace modelc
