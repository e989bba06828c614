// From the tile functions of dispatches to their launches.
#pragma once

#include "compiler/Codegen/Launch/Pieces.h"
#include "dialects/Tile/Tile.h"

namespace modelc {

/// A tile function, which does a dispatch or one piece of it.
struct Generated {
  tile::FuncOp function;
  Size workgroups, cost;
  /// As in `Piece`.
  std::vector<Windows> windows;
  graph::TilingAttr tiling;
  /// What it stores instead of the dispatch's results, for the next function to read.
  mlir::Type scratch;
};

/// What a tile function is to take as the windows of a piece: pairs of a start and a length. A
/// start that differs between strips is a symbol.
base::ShapeAttr getKernelWindows(mlir::MLIRContext *context, llvm::ArrayRef<Windows> windows);

/// The launches store the results of `whole`, and add to `results` if there are any yet.
llvm::SmallVector<mlir::Value> createLaunches(graph::DispatchOp dispatch,
                                              llvm::ArrayRef<Generated> pieces,
                                              graph::DispatchOp whole,
                                              llvm::SmallVector<mlir::Value> results);

struct ChainLink {
  graph::DispatchOp dispatch;
  std::vector<Generated> pieces;
  llvm::SmallVector<mlir::Value> results;
};

/// Launches the strips of a chain, round after round, and sets the links' results.
void createLaunches(llvm::MutableArrayRef<ChainLink> chain);

} // namespace modelc
