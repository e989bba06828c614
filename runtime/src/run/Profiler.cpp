#include "run/Profiler.h"

#include <algorithm>
#include <limits>

namespace modelc::runtime {

Status Profiler::profile(Run &run, Visitor visit, void *userData) {
  const Model &model = session.model();
  if (model.device().physical().timestampBits != 0)
    MODELC_TRY(timestamps.init(model.device(), 1));
  // What timing nothing gives. On lavapipe it is more than a small dispatch takes.
  double overhead = std::numeric_limits<double>::max();
  double seconds = 0;
  for (int sample = 0; sample < 9; ++sample) {
    open();
    MODELC_TRY(time(seconds));
    overhead = std::min(overhead, seconds);
  }

  // Clearing the states is not to count as copying the inputs.
  open();
  session.states.recordOpening(commands);
  MODELC_TRY(time(seconds));
  session.states.noteDelivered();

  for (auto progress = MODELC_VULKAN_MORE; progress != MODELC_VULKAN_DONE;) {
    modelc_session_info before = run.transfers();
    open();
    MODELC_TRY(run.record(commands, Run::kOneDispatch, progress));
    MODELC_TRY(time(seconds));
    run.noteDelivered();
    seconds = std::max(seconds - overhead, 0.0);
    if (run.transfers().copy_in.device_bytes != before.copy_in.device_bytes)
      copyInSeconds += seconds;
    else if (run.transfers().copy_out.device_bytes != before.copy_out.device_bytes)
      copyOutSeconds += seconds;
    if (run.lastDispatch() == Run::kNoDispatch)
      continue;
    const schema::Dispatch &dispatch = *model.program().dispatches()->Get(run.lastDispatch());
    modelc_dispatch_info info{.index = run.lastDispatch(),
                              .node = rootNodeOf(dispatch),
                              .tiling = dispatch.tiling()->c_str(),
                              .operations = run.sizes()[dispatch.cost()],
                              .seconds = seconds};
    visit(&info, userData);
  }
  return MODELC_OK;
}

void Profiler::open() {
  commands.clear();
  commands.barrier();
  if (timestamps)
    timestamps.start(commands, 0);
}

Status Profiler::time(double &seconds) {
  if (timestamps)
    timestamps.stop(commands, 0);
  double start = monotonicSeconds();
  MODELC_TRY(submitter.runOnce(commands));
  seconds = monotonicSeconds() - start;
  return timestamps ? timestamps.read(0, seconds) : MODELC_OK;
}

} // namespace modelc::runtime
