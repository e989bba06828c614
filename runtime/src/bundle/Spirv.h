// The little that the runtime knows about SPIR-V.

#ifndef MODELC_RUNTIME_SPIRV_H
#define MODELC_RUNTIME_SPIRV_H

#include "bundle/FloatControls.h"
#include "bundle_generated.h"
#include "support/Memory.h"

#include <cstdint>
#include <span>

namespace modelc::runtime {

/// Instructions of GLSL.std.450.
inline constexpr uint32_t kPackHalf2x16 = 58, kUnpackHalf2x16 = 62;

using Words = std::span<const uint32_t>;

inline Words wordsOf(const schema::Kernel &kernel) {
  return {kernel.spirv()->data(), kernel.spirv()->size()};
}

/// Gives a kernel's words. If it is compact, they are in `storage`, and have been checked here.
Status readWords(const schema::Kernel &kernel, Array<uint32_t> &storage, Words &words);

/// Whether `module` divides into whole instructions, and has a compute entry point "main".
/// This is no validation: the compiler validates, and checksums keep its kernels as they were.
bool isComputeModule(Words module);

/// Copies a compute module, making it ask the driver to respect signed zeros, infinities and NaNs,
/// to round to the nearest fp16 value and to keep subnormal ones. A bundle cannot ask by itself,
/// because not every device offers that.
Status addFloatModes(Words module, const FloatControls &offered, Array<uint32_t> &patched);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SPIRV_H
