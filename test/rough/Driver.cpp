// The rough device: a Vulkan driver that passes its calls on to lavapipe, but takes the liberties
// that a GPU's driver may take. See docs/internals/rough-device.md.
//
// As a driver it lies below every layer, and any program can use it, with any loader.

#include "Hooks.h"
#include "Liberties.h"

#include <csignal>
#include <cstdlib>
#include <dlfcn.h>

namespace modelc::rough {

namespace {

PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction function);

VkResult VKAPI_CALL createShaderModule(VkDevice device, const VkShaderModuleCreateInfo *given,
                                       const VkAllocationCallbacks *allocator,
                                       VkShaderModule *module) {
  std::span<const uint32_t> words(given->pCode, given->codeSize / sizeof(uint32_t));
  const char *fatal = std::getenv("MODELC_ROUGH_CRASH_ON");
  // This signal leaves no core file.
  if (fatal && Module(words).find(Op::OpCapability, {word(std::atoi(fatal))}))
    std::raise(SIGKILL);
  Words code = roughen(words);
  VkShaderModuleCreateInfo info = *given;
  info.pCode = code.data();
  info.codeSize = code.size() * sizeof(uint32_t);
  return real<createShaderModule>(device, &info, allocator, module);
}

PFN_vkVoidFunction VKAPI_CALL getDeviceProcAddr(VkDevice device, const char *name) {
  return intercept(name, real<getDeviceProcAddr>(device, name));
}

PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction function) {
  if (name.ends_with("KHR"))
    name.remove_suffix(3);
  const std::vector<Hook> own = {hook<createShaderModule>("vkCreateShaderModule"),
                                 hook<getDeviceProcAddr>("vkGetDeviceProcAddr")};
  for (const std::vector<Hook> &hooks : {own, listPropertyHooks(), listMemoryHooks()}) {
    for (const Hook &each : hooks) {
      if (!function || each.name != name)
        continue;
      if (!*each.original)
        *each.original = function;
      return each.replacement;
    }
  }
  return function;
}

/// lavapipe's function of the same name as `own`.
template <typename Function>
Function *findInLavapipe(Function &own, const char *name) {
  static void *const library = dlopen(MODELC_LAVAPIPE, RTLD_NOW | RTLD_LOCAL);
  return library ? reinterpret_cast<Function *>(dlsym(library, name)) : nullptr;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
extern "C" {

[[gnu::visibility("default")]] VkResult
vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
  auto *negotiate = findInLavapipe(vk_icdNegotiateLoaderICDInterfaceVersion, __func__);
  return negotiate ? negotiate(version) : VK_ERROR_INCOMPATIBLE_DRIVER;
}

[[gnu::visibility("default")]] PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance,
                                                                            const char *name) {
  std::string_view wanted = name;
  // A loader asks for these here first, and lavapipe would give its own.
  if (wanted.starts_with("vk_icd"))
    return nullptr;
  return intercept(name, findInLavapipe(vk_icdGetInstanceProcAddr, __func__)(instance, name));
}

[[gnu::visibility("default")]] PFN_vkVoidFunction
vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *name) {
  return intercept(name, findInLavapipe(vk_icdGetPhysicalDeviceProcAddr, __func__)(instance, name));
}
}
// NOLINTEND(readability-identifier-naming)

} // namespace modelc::rough
