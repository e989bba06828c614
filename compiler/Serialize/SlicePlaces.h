// Where slices and bindings lie in a session that grows, as expressions.
#pragma once

#include "compiler/Serialize/ExpressionTable.h"
#include "dialects/Schedule/Schedule.h"

namespace modelc {

class SlicePlaces {
public:
  using Operand = ExpressionTable::Operand;
  struct Range {
    Operand start, end;
  };

  SlicePlaces(schedule::EntryOp entry, ExpressionTable &expressions);

  Operand getOffset(schedule::SliceOp slice) const { return ranges.at(slice).start; }
  Operand getSize(schedule::SliceOp slice) const;
  Operand getSize(schedule::BufferOp buffer) const;
  /// The bytes that the kernel sees of an operand.
  Range getRange(schedule::DispatchOp dispatch, size_t operand) const;
  Range join(const Range &lhs, const Range &rhs) const;
  Operand subtract(Operand lhs, Operand rhs) const;

private:
  ExpressionTable &expressions;
  llvm::DenseMap<mlir::Operation *, Range> ranges;
  llvm::DenseMap<mlir::Value, Operand> arenaEnds;
};

} // namespace modelc
