// The functions of modelc/vulkan.h.

#include "api/Handles.h"
#include "model/ProgramChoice.h"
#include "vulkan/FeatureChain.h"

using namespace modelc::runtime;

namespace {

struct Needs : modelc_vulkan_needs, RefCounted {
  Status init(const modelc_vulkan_host &host, const Bundle *bundle) {
    InstanceFunctions functions;
    PhysicalDevice device;
    MODELC_TRY(describeHost(host, functions, device));
    features = device.info.features;
    if (bundle)
      MODELC_TRY(findNeededFeatures(*bundle, device, features));
    chain.enable(device, features);
    extension_count = chain.extensions().size();
    extensions = chain.extensions().data();
    device_features = &chain.head();
    return MODELC_OK;
  }

  Status addTo(VkDeviceCreateInfo &info) {
    bool hasOwnList = info.ppEnabledExtensionNames == allExtensions.data();
    MODELC_TRY(allExtensions.grow(size_t{info.enabledExtensionCount} + extension_count));
    if (!hasOwnList)
      std::copy_n(info.ppEnabledExtensionNames, info.enabledExtensionCount, allExtensions.data());
    info.ppEnabledExtensionNames = allExtensions.data();
    for (const char *name : chain.extensions())
      if (std::none_of(allExtensions.data(), allExtensions.data() + info.enabledExtensionCount,
                       [&](const char *other) { return std::strcmp(name, other) == 0; }))
        allExtensions[info.enabledExtensionCount++] = name;
    additions.mergeInto(info, features);
    return MODELC_OK;
  }

  FeatureChain chain;
  /// What `addTo` has put into the app's info.
  FeatureChain additions;
  Array<const char *> allExtensions;
};

Status copyState(modelc_session *session, VkCommandBuffer commands,
                 const modelc_vulkan_tensor *state, bool intoState) {
  MODELC_USE(session);
  if (!commands || !state)
    return failOnNull("commands or state");
  Status status = recordStateCopy(unwrap(session)->session(), commands, *state, intoState);
  unwrap(session)->noteMemory();
  return status;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): parameters are named as in the C header.

modelc_status modelc_vulkan_query_needs(const modelc_vulkan_host *host, const modelc_bundle *bundle,
                                        modelc_vulkan_needs **out_needs) {
  if (!out_needs)
    return failOnNull("out_needs");
  Needs *created = nullptr;
  Status status = createHandle<Needs>(host, &created, [&](Needs &needs, const auto &chosen) {
    return needs.init(chosen, unwrap(bundle));
  });
  *out_needs = created;
  return status;
}

modelc_status modelc_vulkan_needs_enable(modelc_vulkan_needs *needs, VkDeviceCreateInfo *info) {
  return needs && info ? static_cast<Needs *>(needs)->addTo(*info) : failOnNull("needs or info");
}

void modelc_vulkan_needs_release(modelc_vulkan_needs *needs) {
  Ref<Needs>::release(static_cast<Needs *>(needs));
}

modelc_status modelc_vulkan_device_create(const modelc_vulkan_host *host,
                                          modelc_device **out_device) {
  return createHandle<Device>(host, out_device, [](Device &device, const auto &chosen) {
    return device.initAsGuest(chosen);
  });
}

modelc_status modelc_vulkan_model_record(modelc_model *model, VkCommandBuffer commands,
                                         modelc_vulkan_progress *out_progress) {
  MODELC_USE(model);
  if (!commands || !out_progress)
    return failOnNull("commands or out_progress");
  return unwrap(model)->record(commands, *out_progress);
}

modelc_status modelc_vulkan_frame_create(modelc_session *session, modelc_vulkan_frame **out_frame) {
  const modelc_session_options *none = nullptr;
  return createHandle<GuestFrame>(none, out_frame, [&](GuestFrame &frame, const auto &) {
    MODELC_USE(session);
    return frame.init(*unwrap(session));
  });
}

void modelc_vulkan_frame_release(modelc_vulkan_frame *frame) { releaseHandle(unwrap(frame)); }

const modelc_vulkan_frame_info *modelc_vulkan_frame_get_info(const modelc_vulkan_frame *frame) {
  return frame ? &unwrap(frame)->info() : nullptr;
}

modelc_status modelc_vulkan_frame_begin(modelc_vulkan_frame *frame, const modelc_vulkan_run *run) {
  MODELC_USE(frame);
  modelc_vulkan_run request;
  MODELC_TRY(readOptions(run, request));
  if ((!request.inputs && request.input_count != 0) ||
      (!request.outputs && request.output_count != 0) ||
      (!request.counts && request.count_count != 0) ||
      (!request.subimages && request.subimage_count != 0))
    return failOnNull("inputs, outputs, counts or subimages");
  return unwrap(frame)->begin(request);
}

modelc_status modelc_vulkan_frame_record(modelc_vulkan_frame *frame, VkCommandBuffer commands,
                                         double budget_seconds,
                                         modelc_vulkan_progress *out_progress) {
  MODELC_USE(frame);
  if (!commands || !out_progress)
    return failOnNull("commands or out_progress");
  return unwrap(frame)->record(commands, budget_seconds, *out_progress);
}

modelc_status modelc_vulkan_frame_poll(modelc_vulkan_frame *frame,
                                       const modelc_tensor **out_outputs) {
  if (!out_outputs)
    return failOnNull("out_outputs");
  *out_outputs = nullptr;
  MODELC_USE(frame);
  return unwrap(frame)->poll(*out_outputs);
}

modelc_status modelc_vulkan_session_read_state(modelc_session *session, VkCommandBuffer commands,
                                               const modelc_vulkan_tensor *state) {
  return copyState(session, commands, state, /*intoState=*/false);
}

modelc_status modelc_vulkan_session_write_state(modelc_session *session, VkCommandBuffer commands,
                                                const modelc_vulkan_tensor *state) {
  return copyState(session, commands, state, /*intoState=*/true);
}

modelc_status modelc_vulkan_session_save_costs(modelc_session *session, const void **out_data,
                                               size_t *out_size) {
  if (!out_data || !out_size)
    return failOnNull("out_data or out_size");
  *out_data = nullptr;
  *out_size = 0;
  MODELC_USE(session);
  Bytes saved;
  MODELC_TRY(unwrap(session)->session().costs.save(saved));
  *out_data = saved.data();
  *out_size = saved.size();
  return MODELC_OK;
}

modelc_status modelc_vulkan_session_restore_costs(modelc_session *session, const void *data,
                                                  size_t size) {
  MODELC_USE(session);
  if (!data && size != 0)
    return failOnNull("data");
  return unwrap(session)->session().costs.restore({static_cast<const std::byte *>(data), size});
}

// NOLINTEND(readability-identifier-naming)
