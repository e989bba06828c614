// A tile as one thread has it while its function is lowered, and how it gets into other layouts.
#pragma once

#include "compiler/Codegen/Emit/KernelBuilder.h"
#include "dialects/Tile/Registers.h"

namespace modelc {

struct HeldTile {
  tile::TileType type;
  /// One for each register, or for each of the subgroup's matrices, row by row.
  Values values;
  /// For a tile in registers.
  const tile::Registers *registers = nullptr;
  /// Makes a value that is still null. A tile that only a dot needs is computed as the dot gets to
  /// each element, so that few are alive at once.
  std::function<mlir::Value(size_t)> compute;
  /// For a tile in shared memory: the buffer, where the team's part of it starts, and how often
  /// that has been filled before.
  mlir::Value memory;
  Size start, turn;

  mlir::Value get(size_t number) {
    return values[number] ? values[number] : values[number] = compute(number);
  }
  mlir::Value at(const tile::Place &place) { return get(registers->find(place).value_or(0)); }
};

/// Copies registers into shared memory: that of `into`, or else a new buffer.
void stage(KernelBuilder &kernel, const HeldTile &source, HeldTile &result, const HeldTile *into);
void slice(const HeldTile &source, const tile::Place &origin, HeldTile &result);
/// Fills the registers of `result` from shared memory or from matrices.
void fetch(KernelBuilder &kernel, const HeldTile &source, HeldTile &result);

Values createZeroMatrices(KernelBuilder &kernel, tile::TileType type);
Values multiply(KernelBuilder &kernel, tile::DotOp dot, HeldTile &lhs, HeldTile &rhs,
                HeldTile &accumulator);

} // namespace modelc
