// A device may bind only 128 MiB at once. A dispatch over a larger tensor runs in pieces, each of
// which computes a box of the result and binds just the part of each tensor that it touches.
#pragma once

#include "compiler/Analysis/StoredRuns.h"

namespace modelc {

/// The elements of a tensor that are bound. The start may depend on the sizes of the run.
struct Window {
  Size start;
  int64_t length;
};
/// One for each input and then each result. Empty for all of each.
using Windows = std::vector<Window>;

/// Starts are multiples of this, which is the slice alignment for elements of any width.
constexpr int64_t kWindowAlignment = 256;

struct Piece : Box {
  /// For each of the dispatch's strips, or one if it has none. Each tensor's have one length.
  std::vector<Windows> windows;
};

bool needsWindows(graph::DispatchOp dispatch);

/// One whole piece where the tensors fit. Nothing where no pieces would.
std::optional<std::vector<Piece>> divideIntoPieces(graph::DispatchOp dispatch,
                                                   graph::TilingAttr tiling, const Shape &domain);
mlir::LogicalResult refuseUndivided(graph::DispatchOp dispatch);

/// Pairs of a byte offset and a size, for `kernel.launch`. Null for no windows.
base::ShapeAttr getWindowBytes(graph::DispatchOp dispatch, const Windows &windows);

} // namespace modelc
