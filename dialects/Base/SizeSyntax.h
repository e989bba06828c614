// Sizes as text: `2*batch[1, 8]*d0 + floordiv(seq[1, 512] + 1, 2) - 1`.
#pragma once

#include "dialects/Base/Shape.h"

#include "mlir/IR/OpImplementation.h"

namespace modelc {

/// `domain` holds the extents of the indices that may appear.
mlir::FailureOr<Size> parseSize(mlir::AsmParser &parser, const Shape &domain = {});

/// A list in square brackets.
mlir::FailureOr<Shape> parseSizes(mlir::AsmParser &parser, const Shape &domain = {});
void printSizes(mlir::AsmPrinter &printer, const Shape &sizes);

} // namespace modelc
