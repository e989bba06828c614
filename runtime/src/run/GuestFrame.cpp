#include "run/GuestFrame.h"

namespace modelc::runtime {

namespace {

/// The first sliced run is not measured, because drivers finish compiling in it. The next few are,
/// and then an occasional one, to follow a device that slows down as it warms.
bool isWorthMeasuring(uint64_t run) { return run != 0 && (run <= 4 || run % 16 == 0); }

Status checkIsGuest(const Session &session) {
  if (session.model().device().isGuest())
    return MODELC_OK;
  return fail(MODELC_INVALID_ARGUMENT,
              "the session's device is not from modelc_vulkan_device_create");
}

} // namespace

Status GuestFrame::init(Runner &owner) {
  runner.retain(owner);
  MODELC_TRY(checkIsGuest(owner.session()));
  MODELC_TRY(run.init(owner.session()));
  return marker.init(owner.session().model().device(), owner.session().memory);
}

Status GuestFrame::begin(const modelc_vulkan_run &request) {
  summary = {};
  marker.forget();
  MODELC_TRY(run.begin(request));
  summary.seconds = run.estimateSeconds();
  isFirstPiece = true;
  omitsOuterBarriers = request.omits_outer_barriers != 0;
  return MODELC_OK;
}

Status GuestFrame::plan(double budget, modelc_vulkan_progress &progress) {
  if (std::exchange(isFirstPiece, false) && budget != 0 &&
      isWorthMeasuring(runner->session().budgetedRuns()++))
    MODELC_TRY(run.measure());
  commands.clear();
  MODELC_TRY(run.record(commands, budget, progress));
  if (progress == MODELC_VULKAN_MORE)
    commands.barrier();
  else if (progress == MODELC_VULKAN_WAIT || !omitsOuterBarriers)
    marker.record(commands);
  if (omitsOuterBarriers)
    commands.omitOuterBarriers();
  return commands.check();
}

Status GuestFrame::record(VkCommandBuffer target, double budget, modelc_vulkan_progress &progress) {
  if (!(budget >= 0))
    return fail(MODELC_INVALID_ARGUMENT, "the budget is negative or not a number");
  if (summary.outputs) {
    progress = MODELC_VULKAN_DONE;
    return MODELC_OK;
  }
  MODELC_TRY(marker.checkReached());
  if (Status status = plan(budget, progress); status != MODELC_OK) {
    run.drop();
    marker.forget();
    return status;
  }
  const Model &model = runner->session().model();
  model.device().beginLabel(target, model.bundle().name());
  commands.play(model.device(), target);
  model.device().endLabel(target);
  run.noteDelivered();
  runner->noteMemory();
  if (progress == MODELC_VULKAN_DONE) {
    run.commit();
    summary.outputs = run.outputShapes();
  }
  return MODELC_OK;
}

Status GuestFrame::poll(const modelc_tensor *&outputs) {
  MODELC_TRY(runner->session().model().device().checkNotLost());
  MODELC_TRY(marker.checkReached());
  return run.finish(outputs);
}

Status recordStateCopy(Session &session, VkCommandBuffer target, const modelc_vulkan_tensor &tensor,
                       bool intoState) {
  MODELC_TRY(checkIsGuest(session));
  States &states = session.states;
  States::Contents contents{};
  MODELC_TRY(intoState ? states.match(plainTensorOf(tensor), contents)
                       : states.describe(tensor.name, contents));
  MODELC_TRY(checkCopyable("state", tensor.name, tensor.buffer, contents.bytes, !intoState));
  if (intoState)
    MODELC_TRY(session.makeRoom(contents));
  CommandList commands;
  MODELC_TRY(
      states.recordCopy(commands, contents, tensor.buffer.handle, tensor.buffer.offset, intoState));
  MODELC_TRY(commands.check());
  commands.play(session.model().device(), target);
  states.noteDelivered();
  if (intoState) {
    states.resize(contents);
    session.startTurn();
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
