// What guards the blobs that apps keep for the runtime: pipeline caches and learnt costs. Each
// starts with a checksum of all that follows, and then has the identity of what it was made for.

#ifndef MODELC_RUNTIME_SEAL_H
#define MODELC_RUNTIME_SEAL_H

#include "bundle/Bundle.h"
#include "vulkan/PhysicalDevice.h"

namespace modelc::runtime {

/// Stands for the bundle, the device, its driver and this runtime.
uint64_t identityOf(const PhysicalDevice &device, const Bundle &bundle);
/// The checksum that belongs in the first eight bytes of `blob`.
uint64_t sealOf(Bytes blob);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_SEAL_H
