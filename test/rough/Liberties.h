// Rewrites kernels into what a GPU's compiler may make of them. Each liberty is one that Vulkan's
// appendix "Precision and Operation of SPIR-V Instructions" allows for that kernel.

#ifndef MODELC_TEST_ROUGH_LIBERTIES_H
#define MODELC_TEST_ROUGH_LIBERTIES_H

#include "Module.h"

namespace modelc::rough {

/// The modes div, fma, sqrt, exp, finite, half, trunc and cvt.
void roughenArithmetic(Module &module);
/// The modes reverse, groups and shared.
void roughenThreads(Module &module);

/// Takes the liberties of the modes that are on. Graphics shaders stay as they are.
inline Words roughen(std::span<const uint32_t> words) {
  Module module(words);
  if (module.kernel() != 0) {
    roughenArithmetic(module);
    roughenThreads(module);
  }
  return module.assemble();
}

} // namespace modelc::rough

#endif // MODELC_TEST_ROUGH_LIBERTIES_H
