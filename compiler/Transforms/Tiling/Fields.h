// Words that hold several narrow numbers, the first in the lowest bits.
#pragma once

#include "dialects/Graph/Generics.h"

namespace modelc {

/// The words of the low `bits` of each of the tensors, which are i32 and have one shape.
mlir::Value joinFields(mlir::OpBuilder &builder, mlir::ValueRange fields, int64_t bits);

/// For each of the words, its field with the number that `field` gives for that word's indices.
mlir::Value takeField(mlir::OpBuilder &builder, mlir::Value words, const Size &field, int64_t bits,
                      bool isSigned);

} // namespace modelc
