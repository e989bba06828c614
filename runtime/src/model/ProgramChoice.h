#ifndef MODELC_RUNTIME_PROGRAMCHOICE_H
#define MODELC_RUNTIME_PROGRAMCHOICE_H

#include "bundle/Bundle.h"
#include "vulkan/PhysicalDevice.h"

namespace modelc::runtime {

inline constexpr const char *kPortableAdvice =
    "\n  note: compile with --target portable, or with --target native on this machine";

/// A failure's message is only notes, one for each requirement that the device misses.
Status checkRequirements(const schema::Program &program, const PhysicalDevice &device);

/// Whether the program is for another maker's GPUs, and the device can run a later one that is not.
bool yieldsToOwnFamily(const Bundle &bundle, size_t program, const PhysicalDevice &device);

/// Fails, with notes, if the program needs a feature that is slow on the device, and a later one
/// that the device can run needs none.
Status checkSpeed(const Bundle &bundle, size_t program, const PhysicalDevice &device);

/// The MODELC_FEATURE_* bits that serve the programs which the device can run. Fails if there is no
/// such program.
Status findNeededFeatures(const Bundle &bundle, const PhysicalDevice &device, uint64_t &features);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PROGRAMCHOICE_H
