#include "vulkan/Instance.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <mutex>
#include <string_view>

namespace modelc::runtime {

namespace {

Status failWithoutDevice(const char *note) {
  fail(MODELC_NO_DEVICE, "no Vulkan device was found\n  note: %s", note);
  for (const char *variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"})
    if (const char *files = std::getenv(variable))
      appendToError("\n  note: %s limits the drivers to '%s'", variable, files);
  return MODELC_NO_DEVICE;
}

constexpr const char *kInstallDriver =
    "install a Vulkan driver for the GPU, or Mesa's lavapipe to run on the CPU";

/// Loaders and drivers report a machine without a working GPU in several ways.
Status checkDiscovery(VkResult result, const char *action) {
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER || result == VK_ERROR_INITIALIZATION_FAILED)
    return failWithoutDevice(kInstallDriver);
  return checkResult(result, action);
}

/// The lowest is the default.
int preferenceOf(const PhysicalDevice &device) {
  switch (device.info.kind) {
  case MODELC_DEVICE_KIND_DISCRETE:
    return 0;
  case MODELC_DEVICE_KIND_INTEGRATED:
    return 1;
  case MODELC_DEVICE_KIND_VIRTUAL:
  case MODELC_DEVICE_KIND_OTHER:
    return 2;
  case MODELC_DEVICE_KIND_SOFTWARE:
    break;
  }
  return device.info.vendor_id == VK_VENDOR_ID_MESA ? 3 : 4;
}

bool isSelected(const modelc_device_info &device, std::string_view selector) {
  if (selector.empty())
    return device.is_default != 0;
  uint32_t index = 0;
  auto [end, error] = std::from_chars(selector.data(), selector.data() + selector.size(), index);
  if (error == std::errc() && end == selector.data() + selector.size())
    return index == device.index;
  // Clang before 16 cannot compile std::ranges::search of GCC's library.
  std::string_view name = device.name;
  return !selector.empty() && std::search(name.begin(), name.end(), selector.begin(),
                                          selector.end(), [](unsigned char a, unsigned char b) {
                                            return std::tolower(a) == std::tolower(b);
                                          }) != name.end();
}

} // namespace

Mutex &Instance::lifetimeMutex() {
  static constinit Mutex mutex;
  return mutex;
}

Instance::~Instance() {
  std::scoped_lock lock(lifetimeMutex());
  if (vk.vkDestroyInstance)
    vk.vkDestroyInstance(handle, nullptr);
}

Status Instance::open(PFN_vkGetInstanceProcAddr find, Ref<Instance> &instance) {
  static Instance *shared = nullptr;
  MODELC_TRY(prepareForDrivers());
  std::scoped_lock lock(lifetimeMutex());
  if (!find && shared && !shared->isInherited() && !shared->hasLostDevice) {
    instance.retain(*shared);
    return MODELC_OK;
  }
  MODELC_TRY(instance.create());
  MODELC_TRY(instance->init(find));
  if (!find) {
    Ref<Instance> forever;
    forever.retain(*instance);
    shared = forever.detach();
  }
  return MODELC_OK;
}

Status Instance::init(PFN_vkGetInstanceProcAddr find) {
  if (!find) {
    void *entryPoint = nullptr;
    MODELC_TRY(openVulkanLoader(entryPoint));
    find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(entryPoint);
  }
  MODELC_TRY(create(find));
  return findDevices();
}

Status Instance::create(PFN_vkGetInstanceProcAddr find) {
  if (!find || !find(nullptr, "vkEnumerateInstanceVersion"))
    return failWithoutDevice("the Vulkan loader is older than version 1.1");
  auto listExtensions = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      find(nullptr, "vkEnumerateInstanceExtensionProperties"));
  auto createInstance = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));

  const char *action = "start Vulkan";
  uint32_t count = 0;
  Array<VkExtensionProperties> extensions;
  MODELC_TRY(checkDiscovery(listExtensions(nullptr, &count, nullptr), action));
  MODELC_TRY(extensions.allocate(count));
  MODELC_TRY(checkDiscovery(listExtensions(nullptr, &count, extensions.data()), action));

  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .pEngineName = "modelc",
                                .apiVersion = kApiVersion};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  // Without this the loader hides MoltenVK.
  const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (hasExtension(extensions, portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  MODELC_TRY(checkDiscovery(createInstance(&info, nullptr, &handle), action));
  return vk.load(find, handle);
}

Status Instance::findDevices() {
  const char *action = "list the Vulkan devices";
  uint32_t count = 0;
  Array<VkPhysicalDevice> handles;
  MODELC_TRY(checkDiscovery(vk.vkEnumeratePhysicalDevices(handle, &count, nullptr), action));
  MODELC_TRY(handles.allocate(count));
  MODELC_TRY(checkDiscovery(vk.vkEnumeratePhysicalDevices(handle, &count, handles.data()), action));

  MODELC_TRY(found.allocate(count));
  for (VkPhysicalDevice candidate : std::span(handles.data(), count)) {
    PhysicalDevice &device = found[usableCount];
    MODELC_TRY(device.init(vk, candidate, kApiVersion));
    if (!device.isUsable)
      continue;
    device.info.index = usableCount++;
    if (!device.restartsAfterFork)
      forbidDriversAfterFork();
  }
  if (usableCount == 0)
    return failWithoutDevice(count == 0 ? kInstallDriver
                                        : "modelc needs Vulkan 1.1 and a compute queue");
  std::ranges::min_element(found.begin(), found.begin() + usableCount, {}, preferenceOf)
      ->info.is_default = 1;
  return MODELC_OK;
}

Status Instance::select(const char *selector, const PhysicalDevice *&device) const {
  const char *text = selector ? selector : "";
  for (const PhysicalDevice &candidate : devices()) {
    if (isSelected(candidate.info, text)) {
      device = &candidate;
      return MODELC_OK;
    }
  }
  fail(MODELC_NO_DEVICE, "no Vulkan device was found that matches '%s'", text);
  for (const PhysicalDevice &candidate : devices())
    appendToError("\n  note: device %u is %s", candidate.info.index, candidate.info.name);
  return MODELC_NO_DEVICE;
}

} // namespace modelc::runtime
