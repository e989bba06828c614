#pragma once

#include "dialects/Base/Base.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/Schedule/ScheduleDialect.h.inc"
#include "dialects/Schedule/ScheduleEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Schedule/ScheduleTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/Schedule/ScheduleOps.h.inc"

namespace modelc::schedule {

/// The strictest offset alignment that Vulkan allows a device to demand.
constexpr int64_t kSliceAlignment = 256;
/// The largest allocation that every device grants.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 30;
/// A larger tensor gets a buffer of its own. Nearly all devices grant this much.
constexpr int64_t kMaxTensorBytes = (int64_t{1} << 32) - kSliceAlignment;

/// On an entry, a string: the node that makes the largest tensor where the arenas are fullest.
constexpr llvm::StringLiteral kFullestAttribute = "schedule.fullest";

inline SliceOp getSlice(mlir::Value slice) { return slice.getDefiningOp<SliceOp>(); }

} // namespace modelc::schedule
