// The layouts of a `tile.dot` whose operands go through shared memory.
#pragma once

#include "compiler/Codegen/Generators/TileBuilder.h"

namespace modelc {

class Staging {
public:
  /// `result` is the accumulators in registers. With `subgroups`, that many multiply `matrices`.
  Staging(const Form &result, int64_t steps, int64_t subgroups, base::DotAttr matrices,
          int64_t copies = 1);

  /// How `threads` load a tile to stage it: they take turns at its vectors of four, along its rows
  /// or else down its columns, whichever is contiguous in memory. A vector is four elements that
  /// are neighbours in shared memory.
  static Form shareEvenly(const Form &staged, int64_t threads, bool alongRows);

  /// The dot of two shared tiles, as a loop over short runs of their steps.
  static mlir::Value multiply(TileBuilder &t, mlir::Value lhs, mlir::Value rhs, mlir::Value sums);

  /// The operands in shared memory, and the accumulators.
  Form lhs, rhs, accumulators;
};

} // namespace modelc
