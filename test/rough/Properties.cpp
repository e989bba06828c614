// What the rough device says of itself.

#include "Hooks.h"
#include "Modes.h"

#include <cstdio>
#include <cstring>
#include <optional>

namespace modelc::rough {

namespace {

/// A discrete GPU to pose as.
struct Identity {
  int vendor = 0;
  int device = 0;
  int driver = 0;
  int driverVersion = 0;
};

std::optional<Identity> findIdentity() {
  if (isOn("nvidia"))
    return Identity{0x10DE, 0x2330, VK_DRIVER_ID_NVIDIA_PROPRIETARY};
  Identity given;
  const char *text = std::getenv("MODELC_ROUGH_IDENTITY");
  if (text && std::sscanf(text, "%i,%i,%i,%i", &given.vendor, &given.device, &given.driver,
                          &given.driverVersion) == 4)
    return given;
  return std::nullopt;
}

void describe(VkPhysicalDeviceProperties &properties) {
  std::string name = properties.deviceName;
  if (std::optional<Identity> identity = findIdentity()) {
    name = isOn("nvidia") ? "Pretend NVIDIA GPU" : "Pretend GPU";
    properties.vendorID = identity->vendor;
    properties.deviceID = identity->device;
    properties.driverVersion = identity->driverVersion;
    properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    properties.limits.maxComputeSharedMemorySize = 48 << 10;
  }
  std::snprintf(properties.deviceName, sizeof(properties.deviceName), "%s, rough", name.c_str());
  // A self-check that passed in some modes says nothing about others.
  size_t modes = std::hash<std::string>()(listModes());
  std::memcpy(properties.pipelineCacheUUID, &modes, sizeof(modes));
}

// Each of these three groups of members is in a struct of its own, and in that of a Vulkan version.

template <typename Properties>
void describeFloatControls(Properties &floats) {
  floats.shaderDenormPreserveFloat16 = !isOn("nocontrols");
  if (!isOn("nocontrols"))
    return;
  floats.shaderSignedZeroInfNanPreserveFloat16 = floats.shaderRoundingModeRTEFloat16 = VK_FALSE;
  floats.shaderSignedZeroInfNanPreserveFloat32 = floats.shaderRoundingModeRTEFloat32 = VK_FALSE;
  floats.shaderSignedZeroInfNanPreserveFloat64 = floats.shaderRoundingModeRTEFloat64 = VK_FALSE;
}

template <typename Properties>
void describeDriver(Properties &driver) {
  if (std::optional<Identity> identity = findIdentity()) {
    driver.driverID = static_cast<VkDriverId>(identity->driver);
    std::strcpy(driver.driverInfo, "pretend");
  }
}

template <typename Properties>
void describeDotProducts(Properties &dots) {
  dots.integerDotProduct4x8BitPackedSignedAccelerated |= isOn("nvidia");
}

void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  real<getProperties>(device, properties);
  describe(*properties);
}

void VKAPI_CALL getProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all) {
  real<getProperties2>(device, all);
  describe(all->properties);
  for (void *next = all->pNext; next; next = static_cast<VkBaseOutStructure *>(next)->pNext) {
    switch (static_cast<VkBaseOutStructure *>(next)->sType) {
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES:
      describeFloatControls(*static_cast<VkPhysicalDeviceFloatControlsProperties *>(next));
      break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES:
      describeDriver(*static_cast<VkPhysicalDeviceDriverProperties *>(next));
      break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES:
      describeDotProducts(*static_cast<VkPhysicalDeviceShaderIntegerDotProductProperties *>(next));
      break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES:
      describeFloatControls(*static_cast<VkPhysicalDeviceVulkan12Properties *>(next));
      describeDriver(*static_cast<VkPhysicalDeviceVulkan12Properties *>(next));
      break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES:
      describeDotProducts(*static_cast<VkPhysicalDeviceVulkan13Properties *>(next));
      break;
    default:
      break;
    }
  }
}

} // namespace

std::vector<Hook> listPropertyHooks() {
  return {hook<getProperties>("vkGetPhysicalDeviceProperties"),
          hook<getProperties2>("vkGetPhysicalDeviceProperties2")};
}

} // namespace modelc::rough
