#include "Spy.h"

#include "support/Platform.h"

#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace modelc::test {

namespace {

struct Observations {
  std::map<std::string, uint64_t> calls;
  std::map<std::string, int64_t> live;
  std::set<void *> allocations;
  size_t initialCacheBytes = 0;
  std::multiset<uint32_t> subgroupSizes;

  std::optional<Spy::Fault> fault;
  /// Limits a Fault::Call to one function.
  std::string faultyFunction;
  uint64_t skipped = 0;
  uint64_t times = 0;
  std::string failed;

  bool strikes(Spy::Fault chance, const std::string &name) {
    if (fault != chance || times == 0 || (!faultyFunction.empty() && name != faultyFunction))
      return false;
    if (skipped != 0) {
      --skipped;
      return false;
    }
    --times;
    if (failed.empty())
      failed = name;
    return true;
  }
};

// Entry points take no context, so these are global.
std::mutex mutex;
Observations *seen = nullptr;

VkResult noteCall(const std::string &name, bool canFail) {
  std::scoped_lock lock(mutex);
  ++seen->calls[name];
  if (canFail && seen->strikes(Spy::Fault::Call, name))
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  bool canLose = name == "vkQueueSubmit" || name == "vkQueueWaitIdle" ||
                 name == "vkWaitForFences" || name == "vkGetQueryPoolResults" ||
                 name == "vkCreateDevice";
  return canLose && seen->strikes(Spy::Fault::DeviceLoss, name) ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

/// Descriptor sets and command buffers go with their pools.
void noteLifetime(const std::string &name) {
  std::scoped_lock lock(mutex);
  if (name == "vkCreateComputePipelines")
    ++seen->live["Pipeline"];
  else if (name.starts_with("vkCreate"))
    ++seen->live[name.substr(8)];
  else if (name.starts_with("vkDestroy"))
    --seen->live[name.substr(9)];
  else if (name == "vkAllocateMemory" || name == "vkFreeMemory")
    seen->live["Memory"] += name == "vkFreeMemory" ? -1 : 1;
}

void noteSubgroupSize(const VkComputePipelineCreateInfo &pipeline) {
  const auto *required = static_cast<const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *>(
      pipeline.stage.pNext);
  std::scoped_lock lock(mutex);
  seen->subgroupSizes.insert(required ? required->requiredSubgroupSize : 0);
}

template <int kId, typename Function>
struct Wrapper;

template <int kId, typename Result, typename... Arguments>
struct Wrapper<kId, Result(VKAPI_PTR *)(Arguments...)> {
  static inline Result(VKAPI_PTR *real)(Arguments...) = nullptr;
  static inline std::string name;

  static PFN_vkVoidFunction wrap(const char *functionName, PFN_vkVoidFunction function) {
    name = functionName;
    real = reinterpret_cast<decltype(real)>(function);
    return reinterpret_cast<PFN_vkVoidFunction>(&call);
  }

  static Result VKAPI_CALL call(Arguments... arguments) {
    VkResult fault = noteCall(name, std::is_same_v<Result, VkResult>);
    if constexpr (std::is_same_v<Result, VkResult>) {
      // A lost device has no work in flight, and a command buffer that failed is not recording.
      bool goesThrough = fault == VK_SUCCESS || name == "vkEndCommandBuffer" ||
                         (fault == VK_ERROR_DEVICE_LOST && name.find("Wait") != std::string::npos);
      VkResult result = goesThrough ? real(arguments...) : fault;
      if (result == VK_SUCCESS)
        noteLifetime(name);
      (inspect(arguments), ...);
      return fault == VK_SUCCESS ? result : fault;
    } else {
      if (destroysSomething(arguments...))
        noteLifetime(name);
      return real(arguments...);
    }
  }

  /// The object comes just before the allocator, which is last. It may be null.
  static bool destroysSomething(Arguments... arguments) {
    constexpr size_t kCount = sizeof...(Arguments);
    if constexpr (kCount >= 2) {
      auto object = std::get<kCount - 2>(std::tuple(arguments...));
      return object != decltype(object){};
    }
    return false;
  }

  template <typename T>
  static void inspect(T argument) {
    if constexpr (std::is_same_v<T, const VkPipelineCacheCreateInfo *>)
      seen->initialCacheBytes = argument->initialDataSize;
    if constexpr (std::is_same_v<T, const VkComputePipelineCreateInfo *>)
      noteSubgroupSize(*argument);
  }
};

PFN_vkGetDeviceProcAddr realDeviceLoader = nullptr;
PFN_vkVoidFunction VKAPI_CALL findForDevice(VkDevice device, const char *name);

PFN_vkVoidFunction wrap(const std::string &name, PFN_vkVoidFunction function) {
  if (!function)
    return nullptr;
  if (name == "vkGetDeviceProcAddr") {
    realDeviceLoader = reinterpret_cast<PFN_vkGetDeviceProcAddr>(function);
    return reinterpret_cast<PFN_vkVoidFunction>(findForDevice);
  }
#define MODELC_WRAP(entry)                                                                         \
  if (name == #entry)                                                                              \
    return Wrapper<__COUNTER__, PFN_##entry>::wrap(#entry, function);
  MODELC_INSTANCE_FUNCTIONS(MODELC_WRAP)
  MODELC_DEVICE_FUNCTIONS(MODELC_WRAP)
  MODELC_WRAP(vkCreateInstance)
  MODELC_WRAP(vkEnumerateInstanceExtensionProperties)
  MODELC_WRAP(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
  return function;
}

PFN_vkVoidFunction VKAPI_CALL findForDevice(VkDevice device, const char *name) {
  return wrap(name, realDeviceLoader(device, name));
}

PFN_vkVoidFunction VKAPI_CALL findForInstance(VkInstance instance, const char *name) {
  return wrap(name, Spy::systemLoader()(instance, name));
}

} // namespace

Spy::Spy() {
  std::scoped_lock lock(mutex);
  seen = new Observations;
}

Spy::~Spy() {
  std::scoped_lock lock(mutex);
  delete std::exchange(seen, nullptr);
}

PFN_vkGetInstanceProcAddr Spy::loader() { return findForInstance; }

PFN_vkGetInstanceProcAddr Spy::systemLoader() {
  static void *entryPoint = nullptr;
  static const bool isOpen = runtime::openVulkanLoader(entryPoint) == MODELC_OK;
  if (!isOpen)
    throw std::runtime_error(modelc_last_error());
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entryPoint);
}

void Spy::plan(Fault fault, uint64_t skipped) {
  failCalls("", skipped, fault == Fault::DeviceLoss ? UINT64_MAX : 1);
  seen->fault = fault;
}

void Spy::failCalls(const std::string &name, uint64_t skipped, uint64_t times) {
  seen->fault = Fault::Call;
  seen->faultyFunction = name;
  seen->skipped = skipped;
  seen->times = times;
}

std::string Spy::takeFault() {
  seen->fault.reset();
  return std::exchange(seen->failed, {});
}

std::map<std::string, uint64_t> Spy::takeCalls() { return std::exchange(seen->calls, {}); }

std::map<std::string, int64_t> Spy::liveObjects() const {
  std::map<std::string, int64_t> live = seen->live;
  live["calloc"] = static_cast<int64_t>(seen->allocations.size());
  std::erase_if(live, [](const auto &entry) { return entry.second == 0; });
  return live;
}

size_t Spy::initialCacheBytes() const { return seen->initialCacheBytes; }

std::multiset<uint32_t> Spy::takeSubgroupSizes() { return std::exchange(seen->subgroupSizes, {}); }

// The linker sends this program's own calls here. The runtime allocates in no other way.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" void *__real_calloc(size_t count, size_t size);
extern "C" void __real_free(void *memory);

extern "C" void *__wrap_calloc(size_t count, size_t size) {
  std::scoped_lock lock(mutex);
  if (!seen)
    return __real_calloc(count, size);
  ++seen->calls["calloc"];
  if (seen->strikes(Spy::Fault::Allocation, "calloc"))
    return nullptr;
  return *seen->allocations.insert(__real_calloc(count, size)).first;
}

extern "C" void __wrap_free(void *memory) {
  std::scoped_lock lock(mutex);
  if (seen)
    seen->allocations.erase(memory);
  __real_free(memory);
}
// NOLINTEND(readability-identifier-naming)

} // namespace modelc::test
