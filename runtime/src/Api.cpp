// The C API: argument checks, and the casts between handles and the classes behind them.

#include "modelc/modelc.h"

#include "Bundle.h"
#include "Device.h"
#include "ElementTypes.h"
#include "Model.h"
#include "Runner.h"

#include <algorithm>
#include <cstring>

using namespace modelc::runtime;

namespace {

Bundle *unwrap(modelc_bundle *handle) { return reinterpret_cast<Bundle *>(handle); }
Device *unwrap(modelc_device *handle) { return reinterpret_cast<Device *>(handle); }
Model *unwrap(modelc_model *handle) { return reinterpret_cast<Model *>(handle); }
Runner *unwrap(modelc_session *handle) { return reinterpret_cast<Runner *>(handle); }
const Bundle *unwrap(const modelc_bundle *handle) {
  return reinterpret_cast<const Bundle *>(handle);
}
const Device *unwrap(const modelc_device *handle) {
  return reinterpret_cast<const Device *>(handle);
}
const Model *unwrap(const modelc_model *handle) { return reinterpret_cast<const Model *>(handle); }

Status failOnNull(const char *parameter) {
  return fail(MODELC_INVALID_ARGUMENT, "%s is null", parameter);
}

/// Reads options from a caller built against any version of the header. Fields that the caller
/// lacks are zero. Fields that this library lacks must be zero, or a request would be ignored.
template <typename Options>
Status readOptions(const Options *given, Options &options) {
  options = {};
  if (!given)
    return MODELC_OK;
  if (given->struct_size < sizeof(given->struct_size))
    return fail(MODELC_INVALID_ARGUMENT, "options.struct_size is not set");
  size_t known = std::min(given->struct_size, sizeof(Options));
  std::memcpy(&options, given, known);
  Bytes unknown =
      Bytes(reinterpret_cast<const std::byte *>(given), given->struct_size).subspan(known);
  if (std::ranges::any_of(unknown, [](std::byte byte) { return byte != std::byte{0}; }))
    return fail(MODELC_UNSUPPORTED,
                "an option is set that modelc " MODELC_VERSION " does not have");
  return MODELC_OK;
}

/// Makes a T, runs `init(object, options)`, and hands the object out only if that succeeds.
template <typename T, typename Options, typename Handle, typename Init>
Status createHandle(const Options *given, Handle **handle, const Init &init) {
  if (!handle)
    return failOnNull("the out_ parameter");
  *handle = nullptr;
  Options options;
  MODELC_TRY(readOptions(given, options));
  Ref<T> object;
  MODELC_TRY(object.create());
  MODELC_TRY(init(*object, options));
  *handle = reinterpret_cast<Handle *>(object.detach());
  return MODELC_OK;
}

template <typename T>
const T *elementOrNull(std::span<const T> elements, size_t index) {
  return index < elements.size() ? &elements[index] : nullptr;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): parameters are named as in the C header.

const char *modelc_last_error() { return lastError(); }

const char *modelc_version() { return MODELC_VERSION; }

const char *modelc_type_name(modelc_type type) { return describeType(type).name; }

size_t modelc_type_size(modelc_type type) { return describeType(type).size; }

modelc_status modelc_bundle_open_file(const char *path, const modelc_bundle_options *options,
                                      modelc_bundle **out_bundle) {
  return createHandle<Bundle>(options, out_bundle, [&](Bundle &bundle, const auto &chosen) {
    if (!path)
      return failOnNull("path");
    return bundle.initFromFile(path, chosen.name ? chosen.name : path);
  });
}

modelc_status modelc_bundle_open_memory(const void *data, size_t size,
                                        const modelc_bundle_options *options,
                                        modelc_bundle **out_bundle) {
  return createHandle<Bundle>(options, out_bundle, [&](Bundle &bundle, const auto &chosen) {
    if (!data && size != 0)
      return failOnNull("data");
    return bundle.initFromMemory({static_cast<const std::byte *>(data), size},
                                 chosen.name ? chosen.name : "the bundle");
  });
}

void modelc_bundle_release(modelc_bundle *bundle) { Ref<Bundle>::release(unwrap(bundle)); }

const modelc_bundle_info *modelc_bundle_get_info(const modelc_bundle *bundle) {
  return bundle ? &unwrap(bundle)->info() : nullptr;
}

const modelc_tensor_info *modelc_bundle_get_input(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->inputs(), index) : nullptr;
}

const modelc_tensor_info *modelc_bundle_get_output(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->outputs(), index) : nullptr;
}

const modelc_symbol_info *modelc_bundle_get_symbol(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->symbols(), index) : nullptr;
}

modelc_status modelc_enumerate_devices(void (*visit)(const modelc_device_info *, void *),
                                       void *user_data) {
  if (!visit)
    return failOnNull("visit");
  Instance instance;
  MODELC_TRY(instance.init());
  for (const PhysicalDevice &device : instance.devices())
    visit(&device.info, user_data);
  return MODELC_OK;
}

modelc_status modelc_device_create(const modelc_device_options *options,
                                   modelc_device **out_device) {
  return createHandle<Device>(options, out_device, [](Device &device, const auto &chosen) {
    return device.init(chosen.selector);
  });
}

void modelc_device_release(modelc_device *device) { Ref<Device>::release(unwrap(device)); }

const modelc_device_info *modelc_device_get_info(const modelc_device *device) {
  return device ? &unwrap(device)->physical().info : nullptr;
}

modelc_status modelc_model_create(modelc_device *device, modelc_bundle *bundle,
                                  const modelc_model_options *options, modelc_model **out_model) {
  return createHandle<Model>(options, out_model, [&](Model &model, const auto &) {
    if (!device || !bundle)
      return failOnNull(device ? "bundle" : "device");
    return model.init(*unwrap(device), *unwrap(bundle));
  });
}

void modelc_model_release(modelc_model *model) { Ref<Model>::release(unwrap(model)); }

const modelc_model_info *modelc_model_get_info(const modelc_model *model) {
  return model ? &unwrap(model)->info() : nullptr;
}

modelc_status modelc_session_create(modelc_model *model, const modelc_session_options *options,
                                    modelc_session **out_session) {
  return createHandle<Runner>(options, out_session, [&](Runner &runner, const auto &) {
    return model ? runner.init(*unwrap(model)) : failOnNull("model");
  });
}

void modelc_session_release(modelc_session *session) { Ref<Runner>::release(unwrap(session)); }

modelc_status modelc_session_run(modelc_session *session, const modelc_tensor *inputs,
                                 size_t input_count, const modelc_tensor **out_outputs) {
  if (!out_outputs)
    return failOnNull("out_outputs");
  *out_outputs = nullptr;
  if (!session || (!inputs && input_count != 0))
    return failOnNull(session ? "inputs" : "session");
  return unwrap(session)->run({inputs, input_count}, *out_outputs);
}

modelc_status modelc_session_profile(modelc_session *session, const modelc_tensor *inputs,
                                     size_t input_count,
                                     void (*visit)(const modelc_dispatch_info *, void *),
                                     void *user_data) {
  if (!visit)
    return failOnNull("visit");
  if (!session || (!inputs && input_count != 0))
    return failOnNull(session ? "inputs" : "session");
  return unwrap(session)->profile({inputs, input_count}, visit, user_data);
}

// NOLINTEND(readability-identifier-naming)
