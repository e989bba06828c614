// Small kernels, assembled from text. Their buffers hold 32-bit words.

#ifndef MODELC_TEST_TESTKERNELS_H
#define MODELC_TEST_TESTKERNELS_H

#include "bundle_generated.h"

#include <string>
#include <vector>

namespace modelc::test {

inline constexpr uint32_t kWorkgroupSize = 4;

/// What a kernel declares beyond the usual, for each part of its module.
struct Declarations {
  /// Capabilities, then extensions.
  std::string capabilities;
  /// Execution modes, then decorations.
  std::string modes;
  /// Types, constants and variables.
  std::string types;
};

/// Each thread whose index `%i` is below the record's first word runs `body`. It can use the
/// record's words `%r0` to `%r3`, and `%p0`, `%p1`, ..., which point to word `%i` of each binding.
schema::KernelT makeKernel(const std::string &body, uint32_t bindingCount, uint32_t recordWords = 1,
                           bool usesAddresses = false, const Declarations &declarations = {});

/// binding 1 = binding 0
schema::KernelT copyKernel();
/// binding 2 = binding 0 + binding 1, as floats
schema::KernelT addKernel();
/// binding 0 += the record's second word
schema::KernelT incrementKernel();
/// binding 0 = the record's second word
schema::KernelT fillKernel();

// SpirvLibrary.cpp and SpirvPrograms.cpp each define these three.

std::vector<uint32_t> assemble(const std::string &text);
/// The empty string if the module is valid for Vulkan 1.1.
std::string validate(const std::vector<uint32_t> &module);
std::string disassemble(const std::vector<uint32_t> &module);

} // namespace modelc::test

#endif // MODELC_TEST_TESTKERNELS_H
