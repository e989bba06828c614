// Linear quantisation: a real number is `(quantized - zero) * scale`.
#pragma once

#include "compiler/Builder/Numerics/SmallFloats.h"

#include <functional>

namespace modelc {

/// The first `count` fields of `width` bits along the last axis of uint8 data, as uint32. The first
/// field of a byte is in its low bits.
Tensor unpackBits(const Tensor &bytes, int width, const Size &count);

/// Shapes a scale or a zero point so that it broadcasts to `x`. It has one value in all, one for
/// each index of the axis or, with a block size, one for each block along the axis. Null stays
/// null.
Tensor spreadParameter(const Tensor &parameter, const Tensor &x, int64_t axis,
                       int64_t blockSize = 0);

// In these, a null `zero` counts as 0.

/// `x - zero`, as int32 for integers and as float32 for floats.
Tensor center(const Tensor &x, const Tensor &zero);
/// The result is float32.
Tensor dequantize(const Tensor &x, const Tensor &scale, const Tensor &zero);
/// Lets a matmul with these dequantised weights round its activations to 8 bits.
void allowByteActivations(const Tensor &weights);
/// Rounds a value that is already divided by its scale, adds `zero` and saturates.
Tensor roundToQuantized(const Tensor &steps, const Tensor &zero, ElementType type,
                        Narrowing narrowing = {});
Tensor quantize(const Tensor &x, const Tensor &scale, const Tensor &zero, ElementType type);
/// From int32 sums, in steps of `scale`, to the type of `resultZero`.
Tensor requantize(const Tensor &sums, const Tensor &scale, const Tensor &resultScale,
                  const Tensor &resultZero);

struct Quantized {
  Tensor values, scale, zero;
};
/// To uint8, over the range that holds zero and all of `x`.
Quantized quantizeDynamically(const Tensor &x);

/// The int32 matrix product. Each zero point is as `spreadOverRows` or `spreadOverColumns` takes
/// it.
Tensor multiplyIntegers(const Tensor &lhs, const Tensor &lhsZero, const Tensor &rhs,
                        const Tensor &rhsZero);
/// The real product, with the type of the scales.
Tensor multiplyQuantized(const Quantized &lhs, const Quantized &rhs);
/// A parameter of a product's left or right factor, shaped to broadcast to `x`, which is that
/// factor or the product. A vector has a value for each row or column.
Tensor spreadOverRows(const Tensor &parameter, const Tensor &x);
Tensor spreadOverColumns(const Tensor &parameter, const Tensor &x);

/// Applies a layer for [batch, channels, spatial...] to `x`, which may have its channels last.
Tensor withChannelsFirst(const Tensor &x, bool channelsLast,
                         const std::function<Tensor(const Tensor &)> &layer);

} // namespace modelc
