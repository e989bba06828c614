#include "run/Runner.h"

#include <algorithm>
#include <cstring>

namespace modelc::runtime {

namespace {

/// The second and third run that may be this long are measured, so that later ones are cut well.
/// The first is not, because drivers finish compiling in it.
constexpr double kMeasuredSeconds = kSubmissionSeconds / 5;

} // namespace

Runner::~Runner() {
  if (spilledBytes != 0)
    loader->noteSpilled(-static_cast<int64_t>(spilledBytes));
}

Status Runner::selectEntry(const char *name) {
  MODELC_TRY(checkIdle());
  MODELC_TRY(stream.model().bundle().findEntry(name, stream.entry));
  noteMemory();
  return MODELC_OK;
}

void Runner::noteMemory() {
  summary.entry = &stream.entry->info;
  summary.state_bytes = stream.states.bytes();
  summary.scratch_bytes = stream.scratchBytes() + run.portBytes();
  if (uint64_t before = std::exchange(spilledBytes, stream.spilledBytes()); before != spilledBytes)
    loader->noteSpilled(static_cast<int64_t>(spilledBytes - before));
}

Status Runner::init(Loader &source, const modelc_session_options &options) {
  loader.retain(source);
  MODELC_TRY(source.checkReady());
  MODELC_TRY(stream.init(source.model(), options));
  Device &device = source.model().device();
  if (!device.isGuest()) {
    MODELC_TRY(run.init(stream));
    MODELC_TRY(run.reserve());
  }
  noteMemory();
  if (device.isGuest())
    return MODELC_OK;
  // One too many is enough to show what is wrong with any longer list.
  MODELC_TRY(placedInputs.allocate(source.model().bundle().inputs().size() + 1));
  return submitter.init(device);
}

Status Runner::checkIdle() const {
  if (running)
    return fail(MODELC_INVALID_ARGUMENT,
                "the session is running\n  note: modelc_session_wait ends the run");
  return MODELC_OK;
}

Status Runner::checkCanSubmit() const {
  if (stream.model().device().isGuest())
    return fail(MODELC_INVALID_ARGUMENT, "modelc never submits to the app's device\n  note: "
                                         "modelc/vulkan.h has the functions that record");
  return checkIdle();
}

Status Runner::begin(std::span<const modelc_tensor> inputs, const modelc_run_options &options) {
  MODELC_TRY(checkCanSubmit());
  size_t count = std::min(inputs.size(), placedInputs.size());
  for (size_t index = 0; index < count; ++index) {
    const modelc_tensor &input = inputs[index];
    placedInputs[index] = {input.name, input.type, input.rank, input.shape, input.data};
  }
  return run.begin({.inputs = placedInputs.data(),
                    .input_count = count,
                    .steps = options.steps,
                    .ring_slots = options.ring_slots},
                   reinterpret_cast<HostBuffer *const *>(options.output_buffers));
}

Status Runner::start(std::span<const modelc_tensor> inputs, const modelc_run_options &options) {
  MODELC_TRY(begin(inputs, options));
  if (stream.budgetedRuns() < 3 && run.estimateSeconds() >= kMeasuredSeconds &&
      stream.budgetedRuns()++ != 0)
    MODELC_TRY(run.measure());
  Status status = submitPieces();
  if (status == MODELC_OK)
    running.emplace();
  else
    submitter.drain();
  return status;
}

Status Runner::submitPieces() {
  do {
    commands.clear();
    MODELC_TRY(run.record(commands, kSubmissionSeconds, progress));
    MODELC_TRY(submitter.submit(commands, run.generation(), progress != MODELC_VULKAN_MORE));
    run.noteDelivered();
  } while (!submitter.needsWait());
  return MODELC_OK;
}

Status Runner::advance(uint64_t nanoseconds) {
  for (;;) {
    bool isTimed = nanoseconds != 0 && nanoseconds != UINT64_MAX;
    double start = isTimed ? monotonicSeconds() : 0;
    MODELC_TRY(submitter.wait(nanoseconds));
    if (progress == MODELC_VULKAN_DONE)
      return MODELC_OK;
    MODELC_TRY(submitPieces());
    if (isTimed)
      nanoseconds -=
          std::min(nanoseconds, static_cast<uint64_t>((monotonicSeconds() - start) * 1e9));
  }
}

Status Runner::wait(uint64_t nanoseconds, const modelc_tensor *&outputs) {
  if (!running)
    return fail(MODELC_INVALID_ARGUMENT, "the session has no run to wait for");
  Status status = advance(nanoseconds);
  while (status == MODELC_NOT_READY && nanoseconds == UINT64_MAX)
    status = advance(nanoseconds);
  return status == MODELC_NOT_READY ? status : end(status, outputs);
}

Status Runner::end(Status status, const modelc_tensor *&outputs) {
  running.reset();
  submitter.drain();
  if (status == MODELC_OK)
    status = run.finish(outputs);
  if (status == MODELC_OK) {
    run.commit();
    summary = run.transfers();
  }
  noteMemory();
  return status;
}

Status Runner::profile(std::span<const modelc_tensor> inputs, Profiler::Visitor visit,
                       void *userData) {
  MODELC_TRY(begin(inputs, {}));
  const modelc_tensor *outputs = nullptr;
  Profiler profiler(stream, submitter);
  MODELC_TRY(end(profiler.profile(run, visit, userData), outputs));
  summary.copy_in.device_seconds = profiler.copyInSeconds;
  summary.copy_out.device_seconds = profiler.copyOutSeconds;
  return MODELC_OK;
}

Status Runner::copyState(const States::Contents &contents, const Buffer &dense, bool intoState) {
  MODELC_TRY(stream.states.recordCopy(commands, contents, dense.handle(), 0, intoState));
  MODELC_TRY(submitter.runOnce(commands));
  stream.states.noteDelivered();
  stream.retired.release(stream.retired.count());
  noteMemory();
  return MODELC_OK;
}

Status Runner::readState(const char *name, const modelc_tensor *&state) {
  MODELC_TRY(checkCanSubmit());
  States::Contents contents{};
  MODELC_TRY(stream.states.describe(name, contents));
  if (stateBuffer.size() <= contents.bytes)
    MODELC_TRY(stateBuffer.init(stream.model().device(), contents.bytes + 1, Access::HostReads));
  MODELC_TRY(copyState(contents, stateBuffer, /*intoState=*/false));
  MODELC_TRY(stateBuffer.invalidate());
  stateTensor = contents.tensor;
  stateTensor.data = stateBuffer.mapped();
  state = &stateTensor;
  return MODELC_OK;
}

Status Runner::writeState(const modelc_tensor &state) {
  MODELC_TRY(checkCanSubmit());
  States::Contents contents{};
  MODELC_TRY(stream.states.match(state, contents));
  MODELC_TRY(stream.makeRoom(contents));
  if (contents.bytes != 0) {
    if (!state.data)
      return fail(MODELC_INVALID_ARGUMENT, "state '%s' has null data", state.name);
    Buffer dense;
    MODELC_TRY(dense.init(stream.model().device(), contents.bytes, Access::Staging));
    std::memcpy(dense.mapped(), state.data, contents.bytes);
    MODELC_TRY(copyState(contents, dense, /*intoState=*/true));
  }
  stream.states.resize(contents);
  stream.startTurn();
  return MODELC_OK;
}

} // namespace modelc::runtime
