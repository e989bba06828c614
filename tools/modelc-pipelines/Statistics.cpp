#include "Statistics.h"

#include "host/Errors.h"

#include <algorithm>
#include <ctime>
#include <dlfcn.h>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace modelc::pipelines {

namespace {

PFN_vkGetInstanceProcAddr findInLoader;
modelc_vulkan_host opened = {.struct_size = sizeof(opened)};
std::filesystem::path destination;

#define MODELC_NEXT(name) reinterpret_cast<PFN_##name>(findInLoader(opened.instance, #name))

/// Vulkan's two calls: for the count, and then for the items.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> list(const Item &blank, Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  function(arguments..., &count, items.data());
  return items;
}

void write(std::string name, std::string_view content) {
  std::ranges::replace(name, '/', '-');
  std::ofstream(destination / name, std::ios::binary) << content;
}

double valueOf(const VkPipelineExecutableStatisticKHR &statistic) {
  switch (statistic.format) {
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
    return statistic.value.b32;
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR:
    return static_cast<double>(statistic.value.i64);
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR:
    return static_cast<double>(statistic.value.u64);
  default:
    return statistic.value.f64;
  }
}

void writeListings(VkDevice device, const VkPipelineExecutableInfoKHR &executable) {
  auto get = MODELC_NEXT(vkGetPipelineExecutableInternalRepresentationsKHR);
  auto listings = list(
      VkPipelineExecutableInternalRepresentationKHR{
          .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR},
      get, device, &executable);
  auto count = static_cast<uint32_t>(listings.size());
  std::vector<std::string> texts(count);
  for (uint32_t index = 0; index < count; ++index) {
    texts[index].resize(listings[index].dataSize);
    listings[index].pData = texts[index].data();
  }
  get(device, &executable, &count, listings.data());
  for (uint32_t index = 0; index < count; ++index)
    write(std::string(listings[index].name) + ".txt", texts[index].c_str());
}

void describe(VkDevice device, VkPipeline pipeline, double seconds) {
  std::ostringstream lines;
  lines.precision(10);
  lines << "Build seconds\t" << seconds << "\n";
  VkPipelineInfoKHR info{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  auto executables = list(
      VkPipelineExecutablePropertiesKHR{.sType =
                                            VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR},
      MODELC_NEXT(vkGetPipelineExecutablePropertiesKHR), device, &info);
  if (!executables.empty()) {
    lines << "Subgroup size\t" << executables[0].subgroupSize << "\n";
    VkPipelineExecutableInfoKHR first{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                      .pipeline = pipeline};
    for (const auto &statistic : list(
             VkPipelineExecutableStatisticKHR{
                 .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR},
             MODELC_NEXT(vkGetPipelineExecutableStatisticsKHR), device, &first))
      lines << statistic.name << "\t" << valueOf(statistic) << "\n";
    writeListings(device, first);
  }
  write("statistics.tsv", lines.str());
}

VkResult createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *given,
                      const VkAllocationCallbacks *allocator, VkDevice *device) {
  std::vector<const char *> extensions(given->ppEnabledExtensionNames,
                                       given->ppEnabledExtensionNames +
                                           given->enabledExtensionCount);
  extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pNext = const_cast<void *>(given->pNext),
      .pipelineExecutableInfo = VK_TRUE};
  VkDeviceCreateInfo info = *given;
  info.pNext = &feature;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  VkResult result = MODELC_NEXT(vkCreateDevice)(physical, &info, allocator, device);
  opened.physical_device = physical;
  opened.queue_family = info.pQueueCreateInfos[0].queueFamilyIndex;
  opened.device = *device;
  return result;
}

VkResult createInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                        VkInstance *instance) {
  opened.api_version = info->pApplicationInfo->apiVersion;
  return reinterpret_cast<PFN_vkCreateInstance>(findInLoader(nullptr, "vkCreateInstance"))(
      info, allocator, instance);
}

VkResult createShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkShaderModule *module) {
  write("kernel.spv", {reinterpret_cast<const char *>(info->pCode), info->codeSize});
  return MODELC_NEXT(vkCreateShaderModule)(device, info, allocator, module);
}

/// The runtime builds one pipeline in each call.
VkResult createComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkComputePipelineCreateInfo *given,
                                const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
  VkComputePipelineCreateInfo info = *given;
  info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
  std::clock_t start = std::clock();
  VkResult result =
      MODELC_NEXT(vkCreateComputePipelines)(device, cache, 1, &info, allocator, pipeline);
  if (result == VK_SUCCESS)
    describe(device, *pipeline, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  return result;
}

PFN_vkVoidFunction findForDevice(VkDevice device, const char *name) {
  if (std::string_view(name) == "vkCreateShaderModule")
    return reinterpret_cast<PFN_vkVoidFunction>(createShaderModule);
  if (std::string_view(name) == "vkCreateComputePipelines")
    return reinterpret_cast<PFN_vkVoidFunction>(createComputePipelines);
  return MODELC_NEXT(vkGetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction findForInstance(VkInstance instance, const char *name) {
  if (instance)
    opened.instance = instance;
  if (std::string_view(name) == "vkCreateInstance")
    return reinterpret_cast<PFN_vkVoidFunction>(createInstance);
  if (std::string_view(name) == "vkCreateDevice")
    return reinterpret_cast<PFN_vkVoidFunction>(createDevice);
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(findForDevice);
  return findInLoader(instance, name);
}

} // namespace

PFN_vkGetInstanceProcAddr hookLoader() {
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
  if (!loader)
    throw host::Refusal(dlerror());
  findInLoader =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  return opened.get_instance_proc_addr = findForInstance;
}

modelc_vulkan_host describeOpenedDevice() { return opened; }

void describeInto(const std::filesystem::path &folder) { destination = folder; }

} // namespace modelc::pipelines
