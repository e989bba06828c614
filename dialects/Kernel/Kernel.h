#pragma once

#include "dialects/Base/Base.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/Kernel/KernelDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.h.inc"

namespace modelc::kernel {

/// On a kernel, a unit attribute: it loads from its results what it has stored there.
constexpr llvm::StringLiteral kRereadsAttribute = "kernel.rereads";
/// On a kernel whose tiling asks for texel buffers. At first a unit attribute, then an array that
/// is not zero for each binding that may be one, and at last the bytes of each binding's texels.
constexpr llvm::StringLiteral kTexelBuffersAttribute = "kernel.texel_buffers";

/// A load with `zeros` has an offset below this.
constexpr int64_t kMaxZeroOffset = 128;
constexpr int64_t kZeroPageElements = kMaxZeroOffset + kMaxOverreadBytes / 4;

/// On an `scf.for`, a unit attribute: no iteration touches an element of shared memory that another
/// thread touches, so the loop needs no barrier inside.
constexpr llvm::StringLiteral kIndependentAttribute = "independent";

/// Whether the kernel stores to this buffer.
bool isWritten(mlir::Value buffer);

/// Replaces the symbols that a launch's `values`, which may be null, has sizes for.
Size substituteValues(const Size &size, mlir::DictionaryAttr values);

} // namespace modelc::kernel
