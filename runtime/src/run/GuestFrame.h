#ifndef MODELC_RUNTIME_GUESTFRAME_H
#define MODELC_RUNTIME_GUESTFRAME_H

#include "run/Runner.h"
#include "vulkan/Marker.h"

namespace modelc::runtime {

/// What `modelc_vulkan_frame` points to: a run that is recorded into the app's command buffers.
class GuestFrame : public ProcessBound {
public:
  Status init(Runner &owner);
  [[nodiscard]] const modelc_vulkan_frame_info &info() const { return summary; }

  Status begin(const modelc_vulkan_run &request);
  Status record(VkCommandBuffer target, double budget, modelc_vulkan_progress &progress);
  Status poll(const modelc_tensor *&outputs);

private:
  Status plan(double budget, modelc_vulkan_progress &progress);

  // First, because it keeps the session alive for the members below.
  Ref<Runner> runner;
  Run run;
  Marker marker;
  CommandList commands;
  modelc_vulkan_frame_info summary{};
  bool isFirstPiece = false;
  bool omitsOuterBarriers = false;
};

/// Records a copy between a state and the app's buffer.
Status recordStateCopy(Session &session, VkCommandBuffer target, const modelc_vulkan_tensor &tensor,
                       bool intoState);

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_GUESTFRAME_H
