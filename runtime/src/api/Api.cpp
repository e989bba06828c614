// The functions of modelc/modelc.h.

#include "api/Handles.h"
#include "bundle/Tensors.h"

using namespace modelc::runtime;

namespace {

template <typename T>
const T *elementOrNull(std::span<const T> elements, size_t index) {
  return index < elements.size() ? &elements[index] : nullptr;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): parameters are named as in the C header.

const char *modelc_last_error() { return lastError(); }

const char *modelc_version() { return MODELC_VERSION; }

const char *modelc_type_name(modelc_type type) { return describeType(type).name; }

size_t modelc_type_size(modelc_type type) { return describeType(type).size(); }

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

modelc_status modelc_bundle_open_descriptor(int descriptor, uint64_t offset, uint64_t size,
                                            const modelc_bundle_options *options,
                                            modelc_bundle **out_bundle) {
  return createHandle<Bundle>(options, out_bundle, [&](Bundle &bundle, const auto &chosen) {
    return bundle.initFromDescriptor(descriptor, offset, size,
                                     chosen.name ? chosen.name : "the bundle");
  });
}

void modelc_bundle_release(modelc_bundle *bundle) { Ref<Bundle>::release(unwrap(bundle)); }

const modelc_bundle_info *modelc_bundle_get_info(const modelc_bundle *bundle) {
  return bundle ? &unwrap(bundle)->info() : nullptr;
}

const modelc_entry_info *modelc_bundle_get_entry(const modelc_bundle *bundle, size_t index) {
  if (bundle)
    for (const Entry &entry : unwrap(bundle)->entries())
      if (!entry.isAlternative && index-- == 0)
        return &entry.info;
  return nullptr;
}

const modelc_tensor_info *modelc_bundle_get_input(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->entries()[0].inputInfos, index) : nullptr;
}

const modelc_tensor_info *modelc_bundle_get_output(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->entries()[0].outputInfos, index) : nullptr;
}

const modelc_tensor_info *modelc_bundle_get_state(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->states(), index) : nullptr;
}

const modelc_symbol_info *modelc_bundle_get_symbol(const modelc_bundle *bundle, size_t index) {
  return bundle ? elementOrNull(unwrap(bundle)->symbols(), index) : nullptr;
}

modelc_status modelc_enumerate_devices(void (*visit)(const modelc_device_info *, void *),
                                       void *user_data) {
  if (!visit)
    return failOnNull("visit");
  DriverUse use;
  Ref<Instance> instance;
  MODELC_TRY(Instance::open(nullptr, instance));
  for (const PhysicalDevice &device : instance->devices())
    visit(&device.info, user_data);
  return MODELC_OK;
}

modelc_status modelc_device_create(const modelc_device_options *options,
                                   modelc_device **out_device) {
  return createHandle<Device>(
      options, out_device, [](Device &device, const auto &chosen) { return device.init(chosen); });
}

void modelc_device_release(modelc_device *device) { releaseHandle(unwrap(device)); }

const modelc_device_info *modelc_device_get_info(const modelc_device *device) {
  return device ? &unwrap(device)->physical().info : nullptr;
}

modelc_status modelc_buffer_create(modelc_device *device, size_t size,
                                   const modelc_buffer_options *options,
                                   modelc_buffer **out_buffer) {
  return createHandle<HostBuffer>(options, out_buffer, [&](HostBuffer &buffer, const auto &) {
    MODELC_USE(device);
    return buffer.init(*unwrap(device), size);
  });
}

void modelc_buffer_release(modelc_buffer *buffer) { releaseHandle(unwrap(buffer)); }

const modelc_buffer_info *modelc_buffer_get_info(const modelc_buffer *buffer) {
  return buffer ? &unwrap(buffer)->info() : nullptr;
}

modelc_status modelc_model_create(modelc_device *device, modelc_bundle *bundle,
                                  const modelc_model_options *options, modelc_model **out_model) {
  return createHandle<Loader>(options, out_model, [&](Loader &loader, const auto &chosen) {
    MODELC_USE(device);
    return bundle ? loader.init(*unwrap(device), *unwrap(bundle), chosen) : failOnNull("bundle");
  });
}

void modelc_model_release(modelc_model *model) { releaseHandle(unwrap(model)); }

const modelc_model_info *modelc_model_get_info(const modelc_model *model) {
  return model ? &unwrap(model)->info() : nullptr;
}

modelc_status modelc_session_create(modelc_model *model, const modelc_session_options *options,
                                    modelc_session **out_session) {
  return createHandle<Runner>(options, out_session, [&](Runner &runner, const auto &chosen) {
    MODELC_USE(model);
    return runner.init(*unwrap(model), chosen);
  });
}

void modelc_session_release(modelc_session *session) { releaseHandle(unwrap(session)); }

const modelc_session_info *modelc_session_get_info(const modelc_session *session) {
  return session ? &unwrap(session)->info() : nullptr;
}

modelc_status modelc_session_select_entry(modelc_session *session, const char *name) {
  MODELC_USE(session);
  return unwrap(session)->selectEntry(name);
}

modelc_status modelc_session_run(modelc_session *session, const modelc_tensor *inputs,
                                 size_t input_count, const modelc_tensor **out_outputs) {
  if (!out_outputs)
    return failOnNull("out_outputs");
  *out_outputs = nullptr;
  MODELC_TRY(modelc_session_start(session, inputs, input_count, nullptr));
  return modelc_session_wait(session, UINT64_MAX, out_outputs);
}

modelc_status modelc_session_start(modelc_session *session, const modelc_tensor *inputs,
                                   size_t input_count, const modelc_run_options *options) {
  MODELC_USE(session);
  if (!inputs && input_count != 0)
    return failOnNull("inputs");
  modelc_run_options chosen;
  MODELC_TRY(readOptions(options, chosen));
  return unwrap(session)->start({inputs, input_count}, chosen);
}

modelc_status modelc_session_wait(modelc_session *session, uint64_t timeout_ns,
                                  const modelc_tensor **out_outputs) {
  if (!out_outputs)
    return failOnNull("out_outputs");
  *out_outputs = nullptr;
  MODELC_USE(session);
  return unwrap(session)->wait(timeout_ns, *out_outputs);
}

modelc_status modelc_session_profile(modelc_session *session, const modelc_tensor *inputs,
                                     size_t input_count,
                                     void (*visit)(const modelc_dispatch_info *, void *),
                                     void *user_data) {
  if (!visit)
    return failOnNull("visit");
  MODELC_USE(session);
  if (!inputs && input_count != 0)
    return failOnNull("inputs");
  return unwrap(session)->profile({inputs, input_count}, visit, user_data);
}

modelc_status modelc_session_read_state(modelc_session *session, const char *name,
                                        const modelc_tensor **out_state) {
  if (!out_state)
    return failOnNull("out_state");
  *out_state = nullptr;
  MODELC_USE(session);
  return unwrap(session)->readState(name, *out_state);
}

modelc_status modelc_session_write_state(modelc_session *session, const modelc_tensor *state) {
  MODELC_USE(session);
  return state ? unwrap(session)->writeState(*state) : failOnNull("state");
}

modelc_status modelc_session_reset_state(modelc_session *session) {
  MODELC_USE(session);
  MODELC_TRY(unwrap(session)->checkIdle());
  unwrap(session)->session().states.reset();
  unwrap(session)->session().startTurn();
  return MODELC_OK;
}

modelc_status modelc_session_reset_state_row(modelc_session *session, const char *name,
                                             uint32_t axis, int64_t row) {
  MODELC_USE(session);
  MODELC_TRY(unwrap(session)->checkIdle());
  Session &stream = unwrap(session)->session();
  MODELC_TRY(stream.states.resetRow(name, axis, row, stream.memory));
  stream.startTurn();
  return MODELC_OK;
}

modelc_status modelc_session_get_state_length(const modelc_session *session, const char *name,
                                              int64_t *out_length) {
  MODELC_USE(session);
  if (!out_length)
    return failOnNull("out_length");
  return unwrap(session)->session().states.getLength(name, *out_length);
}

modelc_status modelc_session_truncate_state(modelc_session *session, const char *name,
                                            int64_t length) {
  MODELC_USE(session);
  MODELC_TRY(unwrap(session)->checkIdle());
  MODELC_TRY(unwrap(session)->session().states.truncate(name, length));
  unwrap(session)->session().startTurn();
  return MODELC_OK;
}

modelc_status modelc_session_start_generating(modelc_session *session, const int32_t *prompt,
                                              size_t prompt_length,
                                              const modelc_generate_options *options) {
  MODELC_USE(session);
  modelc_generate_options chosen;
  MODELC_TRY(readOptions(options, chosen));
  if ((!prompt && prompt_length != 0) || (!chosen.inputs && chosen.input_count != 0))
    return failOnNull("prompt or inputs");
  return unwrap(session)->generator.start(*unwrap(session), {prompt, prompt_length}, chosen);
}

modelc_status modelc_session_next_tokens(modelc_session *session, modelc_tokens *out_tokens) {
  MODELC_USE(session);
  if (!out_tokens)
    return failOnNull("out_tokens");
  return unwrap(session)->generator.next(*unwrap(session), *out_tokens);
}

// NOLINTEND(readability-identifier-naming)
