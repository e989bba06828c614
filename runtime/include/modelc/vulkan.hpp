// Guest mode in the manner of modelc.hpp. vulkan.h says what each call does.

#ifndef MODELC_VULKAN_HPP
#define MODELC_VULKAN_HPP

#include "modelc.hpp"
#include "vulkan.h"

namespace modelc::vulkan {

class Needs : public detail::Owner<modelc_vulkan_needs, modelc_vulkan_needs_release> {
public:
  /// An empty bundle gives all that modelc could use.
  static Result<Needs> query(modelc_vulkan_host host, const Bundle &bundle = {}) {
    return detail::create<Needs>(modelc_vulkan_query_needs, detail::sized(host), bundle.get());
  }

  Status enable(VkDeviceCreateInfo &info) { return modelc_vulkan_needs_enable(get(), &info); }
};

inline Result<Device> createDevice(modelc_vulkan_host host) {
  return detail::create<Device>(modelc_vulkan_device_create, detail::sized(host));
}

inline Result<modelc_vulkan_progress> recordLoading(Model &model, VkCommandBuffer commands) {
  modelc_vulkan_progress progress = MODELC_VULKAN_DONE;
  modelc_status status = modelc_vulkan_model_record(model.get(), commands, &progress);
  return {status, progress};
}

inline Result<View<unsigned char>> saveCosts(Session &session) {
  const void *data = nullptr;
  size_t size = 0;
  modelc_status status = modelc_vulkan_session_save_costs(session.get(), &data, &size);
  return {status, {static_cast<const unsigned char *>(data), size}};
}

inline Status restoreCosts(Session &session, View<unsigned char> costs) {
  return modelc_vulkan_session_restore_costs(session.get(), costs.data(), costs.size());
}

class Frame : public detail::Owner<modelc_vulkan_frame, modelc_vulkan_frame_release> {
public:
  static Result<Frame> create(const Session &session) {
    auto frame = detail::create<Frame>(modelc_vulkan_frame_create, session.get());
    frame->outputs = session.outputCount();
    return frame;
  }

  const modelc_vulkan_frame_info &info() const { return *modelc_vulkan_frame_get_info(get()); }

  Status begin(modelc_vulkan_run run) {
    return modelc_vulkan_frame_begin(get(), detail::sized(run));
  }
  Result<modelc_vulkan_progress> record(VkCommandBuffer commands, double budgetSeconds = 0) {
    modelc_vulkan_progress progress = MODELC_VULKAN_DONE;
    modelc_status status = modelc_vulkan_frame_record(get(), commands, budgetSeconds, &progress);
    return {status, progress};
  }
  Result<Session::Outputs> poll() {
    const modelc_tensor *first = nullptr;
    modelc_status status = modelc_vulkan_frame_poll(get(), &first);
    return {status, Session::Outputs(first, first ? outputs : 0)};
  }

private:
  size_t outputs = 0;
};

} // namespace modelc::vulkan

#endif // MODELC_VULKAN_HPP
