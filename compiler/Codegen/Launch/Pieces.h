// A device may bind only 128 MiB at once. A dispatch over a larger tensor runs in pieces, each of
// which computes a box of the result and binds just the part of each tensor that it touches.
#pragma once

#include "compiler/Analysis/StoredRuns.h"

namespace modelc {

struct Piece : Box {
  /// The offsets that are bound, for each input and then each result. Empty for all of each.
  std::vector<Interval> windows;
};

/// Gives the offsets that a piece's kernel touches, in the form of `windows`.
using TouchedOffsets = llvm::function_ref<std::vector<Interval>(const Piece &)>;

/// One whole piece where the tensors fit. Emits an error where no pieces would.
mlir::FailureOr<std::vector<Piece>> divideIntoPieces(graph::DispatchOp dispatch,
                                                     graph::TilingAttr tiling, const Shape &domain,
                                                     TouchedOffsets findTouched);

/// Pairs of a byte offset and a size, for `kernel.launch`. Null for a whole piece.
mlir::DenseI64ArrayAttr getWindowBytes(graph::DispatchOp dispatch, const Piece &piece);

} // namespace modelc
