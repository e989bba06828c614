// Features that some drivers get wrong or only emulate. docs/reference/hosts.md lists the sources.

#ifndef MODELC_RUNTIME_QUIRKS_H
#define MODELC_RUNTIME_QUIRKS_H

#include "vulkan/PhysicalDevice.h"

namespace modelc::runtime {

/// Takes the faulty features from a device that has been queried, marks the slow ones, and says so
/// in `info.quirks`.
void applyQuirks(PhysicalDevice &device);

/// Whether the driver silently ends a thread's loops after 65,535 iterations in all.
bool limitsLoops(const PhysicalDevice &device);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_QUIRKS_H
