// How the rough driver takes the place of one of lavapipe's functions:
//
//   void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
//   {
//     real<getProperties>(device, properties);
//     ...
//   }
//   const Hook kHook = hook<getProperties>("vkGetPhysicalDeviceProperties");

#ifndef MODELC_TEST_ROUGH_HOOKS_H
#define MODELC_TEST_ROUGH_HOOKS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>
#include <vector>

namespace modelc::rough {

struct Hook {
  /// It stands for the alias that ends in KHR too.
  std::string_view name;
  PFN_vkVoidFunction replacement;
  PFN_vkVoidFunction *original;
};

/// lavapipe's functions are the same for every instance and device.
template <auto kReplacement>
PFN_vkVoidFunction original = nullptr;

template <auto kReplacement, typename... Arguments>
auto real(Arguments... arguments) {
  return reinterpret_cast<decltype(kReplacement)>(original<kReplacement>)(arguments...);
}

template <auto kReplacement>
Hook hook(std::string_view name) {
  return {name, reinterpret_cast<PFN_vkVoidFunction>(kReplacement), &original<kReplacement>};
}

/// The modes nocontrols and nvidia, and MODELC_ROUGH_IDENTITY.
std::vector<Hook> listPropertyHooks();
/// The mode memory.
std::vector<Hook> listMemoryHooks();

} // namespace modelc::rough

#endif // MODELC_TEST_ROUGH_HOOKS_H
