// Between the words of a texel and its channels. Colours run from 0 to `kWhite`, from red to alpha.
#pragma once

#include "compiler/Arithmetic/MathFormulas.h"
#include "compiler/Support/TexelFormats.h"

namespace modelc::formulas {

/// On a power, a unit attribute: its base is positive, and the driver's own instruction will do.
constexpr llvm::StringLiteral kDriversOwnAttribute = "kernel.drivers_own";

using ScalarValues = llvm::SmallVector<ScalarValue, 4>;

/// How a kernel converts two f16 in a word. What it packs is already rounded.
struct HalfPairs {
  std::function<ScalarValue(X low, X high)> pack;
  std::function<std::pair<ScalarValue, ScalarValue>(X word)> unpack;
};

/// Gives the format's channels.
ScalarValues decodeTexel(const TexelFormat &format, llvm::ArrayRef<ScalarValue> words,
                         const HalfPairs &halves);
/// Rounds to the nearest value that the format has. In formats without NaN, that gives 0.
ScalarValues encodeTexel(const TexelFormat &format, ScalarValues channels, const HalfPairs &halves);

/// The byte that a sampler has decoded to this linear value.
ScalarValue restoreSrgbByte(X linear);

} // namespace modelc::formulas
