#include "vulkan/PhysicalDevice.h"

#include "vulkan/FeatureChain.h"
#include "vulkan/Quirks.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace modelc::runtime {

namespace {

static_assert(static_cast<int>(MODELC_DEVICE_KIND_SOFTWARE) == VK_PHYSICAL_DEVICE_TYPE_CPU,
              "device kinds are numbered as in Vulkan");

Status findComputeQueue(const InstanceFunctions &vk, PhysicalDevice &device, uint32_t wanted) {
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count, nullptr);
  Array<VkQueueFamilyProperties> families;
  MODELC_TRY(families.allocate(count));
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, &count, families.data());
  for (uint32_t family = 0; family < count && !device.isUsable; ++family) {
    if (wanted != VK_QUEUE_FAMILY_IGNORED && wanted != family)
      continue;
    device.isUsable = (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
    device.queueFamily = family;
    device.timestampBits = families[family].timestampValidBits;
  }
  return MODELC_OK;
}

Status listExtensions(const InstanceFunctions &vk, VkPhysicalDevice device,
                      Array<VkExtensionProperties> &extensions) {
  const char *action = "list a device's extensions";
  uint32_t count = 0;
  MODELC_TRY(checkResult(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr),
                         action));
  MODELC_TRY(extensions.allocate(count));
  return checkResult(
      vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, extensions.data()), action);
}

uint64_t subgroupFeatures(const VkPhysicalDeviceSubgroupProperties &subgroups) {
  if (!(subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT))
    return 0;
  auto offer = [&](VkSubgroupFeatureFlags operations, uint64_t feature) {
    return (subgroups.supportedOperations & operations) ? feature : 0;
  };
  return offer(VK_SUBGROUP_FEATURE_BASIC_BIT, MODELC_FEATURE_SUBGROUP_BASIC) |
         offer(VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, MODELC_FEATURE_SUBGROUP_ARITHMETIC) |
         offer(VK_SUBGROUP_FEATURE_BALLOT_BIT, MODELC_FEATURE_SUBGROUP_BALLOT) |
         offer(VK_SUBGROUP_FEATURE_SHUFFLE_BIT, MODELC_FEATURE_SUBGROUP_SHUFFLE);
}

FloatControls describe(const VkPhysicalDeviceFloatControlsProperties &floats) {
  auto widths = [](VkBool32 half, VkBool32 single, VkBool32 wide) -> uint32_t {
    return (half ? 16 : 0) | (single ? 32 : 0) | (wide ? 64 : 0);
  };
  auto tiedToHalves = [&](VkShaderFloatControlsIndependence independence) {
    return widths(VK_FALSE, independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE,
                  independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL);
  };
  return {
      .specials = widths(floats.shaderSignedZeroInfNanPreserveFloat16,
                         floats.shaderSignedZeroInfNanPreserveFloat32,
                         floats.shaderSignedZeroInfNanPreserveFloat64),
      .subnormals = {widths(floats.shaderDenormPreserveFloat16, floats.shaderDenormPreserveFloat32,
                            floats.shaderDenormPreserveFloat64),
                     tiedToHalves(floats.denormBehaviorIndependence)},
      .roundingToEven = {widths(floats.shaderRoundingModeRTEFloat16,
                                floats.shaderRoundingModeRTEFloat32,
                                floats.shaderRoundingModeRTEFloat64),
                         tiedToHalves(floats.roundingModeIndependence)}};
}

/// Drops the candidate features that the properties rule out.
void queryProperties(const InstanceFunctions &vk, PhysicalDevice &device, bool namesDriver,
                     uint64_t &candidates) {
  VkPhysicalDeviceDriverProperties driver{.sType =
                                              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties floats{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties allocations{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  if (namesDriver)
    driver.pNext = std::exchange(allocations.pNext, &driver);
  if (candidates & MODELC_FEATURE_INTEGER_DOT_PRODUCT)
    dots.pNext = std::exchange(allocations.pNext, &dots);
  if (candidates & MODELC_FEATURE_FLOAT_CONTROLS)
    floats.pNext = std::exchange(allocations.pNext, &floats);
  if (candidates & MODELC_FEATURE_SUBGROUP_SIZE_CONTROL)
    sizes.pNext = std::exchange(allocations.pNext, &sizes);
  VkPhysicalDeviceSubgroupProperties subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &allocations};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &subgroups};
  vk.vkGetPhysicalDeviceProperties2(device.handle, &all);
  vk.vkGetPhysicalDeviceMemoryProperties(device.handle, &device.memory);
  device.floatControls = describe(floats);
  device.driver = driver.driverID;
  std::snprintf(device.driverText.data(), device.driverText.size(),
                "%.100s, %.100s (0x%" PRIx32 ")", namesDriver ? driver.driverName : "unnamed",
                driver.driverInfo, device.properties.driverVersion);
  // Mesa's threads belong to an instance. SwiftShader's, for one, serve the whole process.
  device.restartsAfterFork = std::strncmp(driver.driverInfo, "Mesa", 4) == 0;
  device.hasFastDots = dots.integerDotProduct4x8BitPackedSignedAccelerated;
  device.hasFastMixedDots = dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated;
  device.takesSubgroupSize = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  device.maxSubgroups = device.takesSubgroupSize ? sizes.maxComputeWorkgroupSubgroups : UINT32_MAX;
  if (!device.takesSubgroupSize && sizes.minSubgroupSize != sizes.maxSubgroupSize)
    candidates &= ~uint64_t{MODELC_FEATURE_SUBGROUP_SIZE_CONTROL};
  device.maxAllocationBytes = allocations.maxMemoryAllocationSize;

  const VkPhysicalDeviceLimits &limits = device.properties.limits;
  device.info = {
      .name = device.properties.deviceName,
      .kind = static_cast<modelc_device_kind>(
          std::min(device.properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_CPU)),
      .vendor_id = device.properties.vendorID,
      .api_version = device.properties.apiVersion,
      .subgroup_size = subgroups.subgroupSize,
      .max_workgroup_size =
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_memory_bytes = limits.maxComputeSharedMemorySize,
      // The record takes one of the stage's resources.
      .storage_buffers =
          std::min({limits.maxPerStageDescriptorStorageBuffers,
                    limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources - 1}),
      .binding_bytes = std::min<uint64_t>(limits.maxStorageBufferRange, device.maxAllocationBytes),
      .features = subgroupFeatures(subgroups),
      .min_subgroup_size = sizes.minSubgroupSize,
      .max_subgroup_size = sizes.maxSubgroupSize,
      .driver = device.driverText.data()};
}

modelc_type typeOf(VkComponentTypeKHR component) {
  constexpr std::array<uint8_t, 11> kTypes = {
      MODELC_TYPE_FLOAT16, MODELC_TYPE_FLOAT32, MODELC_TYPE_FLOAT64, MODELC_TYPE_INT8,
      MODELC_TYPE_INT16,   MODELC_TYPE_INT32,   MODELC_TYPE_INT64,   MODELC_TYPE_UINT8,
      MODELC_TYPE_UINT16,  MODELC_TYPE_UINT32,  MODELC_TYPE_UINT64};
  return kTypes[component];
}

Status listMatrixShapes(const InstanceFunctions &vk, PhysicalDevice &device) {
  const char *action = "list a device's matrix shapes";
  auto list = vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR;
  uint32_t count = 0;
  Array<VkCooperativeMatrixPropertiesKHR> offered;
  MODELC_TRY(checkResult(list(device.handle, &count, nullptr), action));
  MODELC_TRY(offered.allocate(count));
  MODELC_TRY(device.matrixShapes.allocate(count));
  for (VkCooperativeMatrixPropertiesKHR &shape : offered)
    shape.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
  MODELC_TRY(checkResult(list(device.handle, &count, offered.data()), action));
  device.info.matrix_shapes = device.matrixShapes.data();
  for (const VkCooperativeMatrixPropertiesKHR &shape : std::span(offered.data(), count))
    if (shape.scope == VK_SCOPE_SUBGROUP_KHR && !shape.saturatingAccumulation &&
        shape.AType == shape.BType && shape.CType == shape.ResultType &&
        std::max(shape.AType, shape.CType) <= VK_COMPONENT_TYPE_UINT64_KHR)
      device.matrixShapes[device.info.matrix_shape_count++] = {
          shape.MSize, shape.NSize, shape.KSize, typeOf(shape.AType), typeOf(shape.CType)};
  return MODELC_OK;
}

} // namespace

bool hasExtension(std::span<const VkExtensionProperties> extensions, const char *name) {
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties &extension) {
    return std::strcmp(extension.extensionName, name) == 0;
  });
}

Status PhysicalDevice::init(const InstanceFunctions &vk, VkPhysicalDevice device,
                            uint32_t instanceVersion, uint32_t family) {
  handle = device;
  vk.vkGetPhysicalDeviceProperties(handle, &properties);
  apiVersion = std::min(properties.apiVersion, instanceVersion);
  if (apiVersion >= VK_API_VERSION_1_1)
    MODELC_TRY(findComputeQueue(vk, *this, family));
  if (!isUsable)
    return MODELC_OK;

  Array<VkExtensionProperties> offered;
  MODELC_TRY(listExtensions(vk, handle, offered));
  isPortabilitySubset = hasExtension(offered, kPortabilitySubset);
  uint64_t candidates = FeatureChain::findCandidates(apiVersion, offered);
  if (!vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
    candidates &= ~uint64_t{MODELC_FEATURE_COOPERATIVE_MATRIX};
  bool namesDriver = apiVersion >= VK_API_VERSION_1_2 ||
                     hasExtension(offered, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME);
  queryProperties(vk, *this, namesDriver, candidates);

  FeatureChain chain;
  chain.link(candidates);
  vk.vkGetPhysicalDeviceFeatures2(handle, &chain.head());
  info.features |= chain.findSupported(candidates);
  applyQuirks(*this);
  if (has(MODELC_FEATURE_COOPERATIVE_MATRIX))
    MODELC_TRY(listMatrixShapes(vk, *this));
  restrictTo(info.features);
  return MODELC_OK;
}

void PhysicalDevice::restrictTo(uint64_t enabled) {
  if (apiVersion >= VK_API_VERSION_1_2)
    enabled |= MODELC_FEATURE_FLOAT_CONTROLS;
  info.features &= enabled | kFreeFeatures;
  info.slow_features &= info.features;
  if (!has(MODELC_FEATURE_COOPERATIVE_MATRIX))
    info.matrix_shape_count = 0;
  if (!has(MODELC_FEATURE_FLOAT_CONTROLS))
    floatControls = {};
  if (!has(MODELC_FEATURE_SUBGROUP_SIZE_CONTROL))
    info.min_subgroup_size = info.max_subgroup_size = info.subgroup_size;
}

} // namespace modelc::runtime
