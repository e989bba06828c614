#ifndef MODELC_CODEGEN_PASSES_TD
#define MODELC_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

// In the order that Driver/Pipeline.cpp runs them. Each pass's file opens with its algorithm.

class KernelPass<string name> : Pass<name, "::modelc::kernel::FuncOp"> {
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def GenerateTiles : Pass<"generate-tiles", "::mlir::ModuleOp"> {
  let summary = "Write one tile function for each distinct dispatch, and launch it";
  let dependentDialects = ["::modelc::graph::GraphDialect", "::modelc::kernel::KernelDialect",
                           "::modelc::tile::TileDialect", "::mlir::scf::SCFDialect"];
}

def Prefetch : Pass<"tile-prefetch", "::modelc::tile::FuncOp"> {
  let summary = "Read the tiles that a loop stages one iteration ahead";
}

def LowerTiles : Pass<"lower-tiles", "::mlir::ModuleOp"> {
  let summary = "Turn each tile function into the code of one thread";
  let dependentDialects = ["::modelc::graph::GraphDialect", "::modelc::kernel::KernelDialect",
                           "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def AllocateShared : KernelPass<"kernel-allocate-shared"> {
  let summary = "Let shared buffers that are never alive together take the same memory";
}

def PlaceBarriers : KernelPass<"kernel-place-barriers"> {
  let summary = "Put a barrier between accesses to shared memory that would race";
}

def KeepSizesOnDevice : Pass<"keep-sizes-on-device", "::mlir::ModuleOp"> {
  let summary = "Let kernels read a computed size themselves, so that the host need not wait";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def ShareKernels : Pass<"share-kernels", "::mlir::ModuleOp"> {
  let summary = "Make one kernel of those that differ only in offsets and small constants";
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def LowerTexels : Pass<"lower-texels", "::mlir::ModuleOp"> {
  let summary = "Make a kernel for texels in buffers, and others for the app's images";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def VectorizeAccesses : KernelPass<"kernel-vectorize-accesses"> {
  let summary = "Join four aligned, neighbouring loads or stores into one";
}

def LowerStorage : KernelPass<"kernel-lower-storage"> {
  let summary = "Leave only plain accesses to what the target can load and store";
}

def ExpandArithmetic : KernelPass<"kernel-expand-arithmetic"> {
  let summary = "Replace the operations that drivers lack or get wrong";
}

def LimitTrips : KernelPass<"kernel-limit-trips"> {
  let summary = "Keep a thread within the iterations that the target allows";
}

def GuardEmptyLoops : KernelPass<"kernel-guard-empty-loops"> {
  let summary = "Branch around a nest of loops that may not run, which lavapipe would enter";
}

def EmulateInt64 : KernelPass<"kernel-emulate-int64"> {
  let summary = "Compute 64-bit integers in pairs of words";
}

def DelayStaging : KernelPass<"kernel-delay-staging"> {
  let summary = "Put the first use of a prefetched value as late as it can be";
}

def PinStoredValues : KernelPass<"kernel-pin-stored-values"> {
  let summary = "Keep lavapipe from sinking a tile's arithmetic into the branches of its stores";
}

def ChooseTexelBuffers : KernelPass<"kernel-choose-texel-buffers"> {
  let summary = "Make texel buffers of the bindings that are only read as one kind of vector";
}

def ConvertToSpirv : Pass<"convert-kernel-to-spirv", "::mlir::ModuleOp"> {
  let summary = "Make a SPIR-V module of each bound kernel";
  let dependentDialects = ["::mlir::spirv::SPIRVDialect"];
}

#endif
