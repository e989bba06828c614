// Between real numbers and a tensor's codes, rounded as LiteRT's reference kernels round.
#pragma once

#include "compiler/Builder/Ops/Quantization.h"
#include "compiler/Import/TFLite/ModelFile.h"

namespace modelc::tflite {

/// `x` itself if there are no scales.
Tensor toReal(const Tensor &x, const Scales &scales);
Tensor toCodes(const Tensor &real, const Scales &scales, ElementType type);
/// The codes less their zero points, as int32.
Tensor toSteps(const Tensor &codes, const Scales &scales);

/// Multiplies int32 values in fixed point, by one factor or by one for each index of the last axis.
Tensor rescale(const Tensor &x, const std::vector<double> &factors);
/// The same as if in float64, and so with one rounding. Results that `type` cannot hold, whatever
/// its zero point, are only sure to stay too large.
Tensor rescaleInDouble(const Tensor &x, const std::vector<double> &factors, ElementType type);
/// Adds the zero point to int32 steps, and clamps them to the type's and the activation's range.
Tensor saturate(const Tensor &steps, const Scales &scales, ElementType type, Activation activation);

} // namespace modelc::tflite
