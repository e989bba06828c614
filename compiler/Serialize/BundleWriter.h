#pragma once

#include "compiler/Serialize/Interfaces.h"
#include "compiler/Serialize/SelfCheck.h"
#include "compiler/Weights/WeightStore.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/raw_ostream.h"

namespace modelc {

struct Provenance {
  std::string compilerVersion, flags, sourceHash;
};

/// Writes one program for each module, which is the same model fully lowered for one target.
/// `packers` is null, or the lowered module that their uploads' `packing` refers to.
void writeBundle(llvm::ArrayRef<mlir::ModuleOp> modules, mlir::ModuleOp packers,
                 const BundleInterface &interface, const WeightStore &weights,
                 const Provenance &provenance, const std::optional<SelfCheck> &selfCheck,
                 llvm::raw_pwrite_stream &file);

} // namespace modelc
