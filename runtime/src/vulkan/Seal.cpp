#include "vulkan/Seal.h"

#include "FileFormat.h"

#include <cstring>

namespace modelc::runtime {

uint64_t identityOf(const PhysicalDevice &device, const Bundle &bundle) {
  const VkPhysicalDeviceProperties &properties = device.properties;
  const std::array<uint64_t, 7> numbers = {bundle.fingerprint(), properties.vendorID,
                                           properties.deviceID,  properties.driverVersion,
                                           device.info.features, device.info.subgroup_size,
                                           sizeof(void *)};
  format::Checksum checksum;
  checksum.update(numbers.data(), sizeof(numbers));
  checksum.update(properties.pipelineCacheUUID, VK_UUID_SIZE);
  checksum.update(properties.deviceName, std::strlen(properties.deviceName));
  checksum.update(MODELC_VERSION, sizeof(MODELC_VERSION));
  return checksum.finish();
}

uint64_t sealOf(Bytes blob) {
  return format::checksumOf(blob.data() + sizeof(uint64_t), blob.size() - sizeof(uint64_t));
}

} // namespace modelc::runtime
