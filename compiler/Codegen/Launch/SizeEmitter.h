#pragma once

#include "compiler/Codegen/Emit/Atoms.h"
#include "dialects/Graph/Graph.h"
#include "dialects/Kernel/Kernel.h"

#include <map>

namespace modelc {

/// By the names of their symbols.
using Reads = std::map<std::string, graph::ReadOp>;

Reads findUsed(const Reads &reads, llvm::ArrayRef<Size> sizes);

/// Writes, at the top of a kernel, what the host would have computed.
class SizeEmitter {
public:
  /// The kernel gets a buffer for each of the reads, after its `inputs`. What the host still has to
  /// pass is added to `hostSizes`.
  SizeEmitter(kernel::FuncOp function, const Reads &reads, size_t inputs, Shape &hostSizes);

  mlir::OpBuilder &getBuilder() { return builder; }
  ScalarValue emit(const Size &size);

private:
  mlir::Value emitNew(const Size &size);
  mlir::Value emitAtom(const Atom &atom);

  kernel::FuncOp function;
  mlir::OpBuilder builder;
  const Reads &reads;
  Shape &hostSizes;
  std::map<Size, mlir::Value, SizeOrder> values;
};

} // namespace modelc
