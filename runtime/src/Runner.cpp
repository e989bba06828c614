#include "Runner.h"

#include <algorithm>
#include <functional>

namespace modelc::runtime {

namespace {

/// A NaN in every floating-point type.
constexpr uint32_t kPoison = 0xFFFFFFFF;
/// A counted loop over one segment is recorded many times over, so the host need not wait between
/// trips. This bounds the size of that recording.
constexpr int64_t kMaxRecordedTrips = 1024;

template <typename Steps, typename Visit>
void forEachLeaf(const Steps &steps, const Visit &visit) {
  for (const schema::Step *step : steps) {
    if (const schema::If *branch = step->action_as_If()) {
      forEachLeaf(*branch->then_steps(), visit);
      forEachLeaf(*branch->else_steps(), visit);
    } else if (const schema::While *loop = step->action_as_While()) {
      forEachLeaf(*loop->body(), visit);
    } else if (const schema::Repeat *repeat = step->action_as_Repeat()) {
      forEachLeaf(*repeat->body(), visit);
    } else {
      visit(step);
    }
  }
}

} // namespace

Status Runner::init(Model &model) {
  poisons = isSwitchedOn("MODELC_POISON_ARENAS");
  MODELC_TRY(session.init(model));
  MODELC_TRY(tensors.init(model));
  MODELC_TRY(frame.init(session, tensors.inputViews(), tensors.outputViews()));
  MODELC_TRY(submitter.init(model.device()));
  MODELC_TRY(sizes.init(model.bundle()));
  MODELC_TRY(matcher.init(model.bundle()));
  MODELC_TRY(indexSteps());
  return submitter.runOnce([&](const Commands &commands) {
    session.recordFill(commands, schema::BufferKind::State, 0);
  });
}

const Runner::Steps &Runner::entrySteps() const {
  return *session.model().program().entries()->Get(0)->steps();
}

Status Runner::indexSteps() {
  size_t count = 0;
  forEachLeaf(entrySteps(), [&](const schema::Step *) { ++count; });
  MODELC_TRY(stepRecordings.allocate(count));
  StepRecording *next = stepRecordings.begin();
  forEachLeaf(entrySteps(), [&](const schema::Step *step) { (next++)->step = step; });
  std::ranges::sort(stepRecordings, {}, &StepRecording::step);
  // A batch holds each recording at most once, the upload and the download among them.
  return queued.allocate(count + 2);
}

Runner::StepRecording &Runner::recordingOf(const schema::Step &step) {
  return *std::ranges::lower_bound(stepRecordings, &step, {}, &StepRecording::step);
}

template <typename Body>
Status Runner::enqueue(Recording &recording, const Body &body) {
  if (recording.isStale) {
    MODELC_TRY(submitter.record(recording.commands, body));
    recording.isStale = false;
  }
  recording.batch = batch;
  queued[queuedCount++] = recording.commands;
  return MODELC_OK;
}

void Runner::startBatch() {
  queuedCount = 0;
  ++batch;
}

Status Runner::submitBatch() {
  if (queuedCount != 0)
    MODELC_TRY(submitter.submitAndWait({queued.data(), queuedCount}));
  startBatch();
  return MODELC_OK;
}

Status Runner::run(std::span<const modelc_tensor> inputs, const modelc_tensor *&outputs) {
  MODELC_TRY(begin(inputs));
  MODELC_TRY(runSteps(entrySteps()));
  MODELC_TRY(tensors.shapeOutputs(sizes, download.isStale));
  MODELC_TRY(
      enqueue(download, [&](const Commands &commands) { tensors.recordDownload(commands); }));
  MODELC_TRY(submitBatch());
  MODELC_TRY(frame.checkStatus());
  return tensors.readOutputs(outputs);
}

Status Runner::profile(std::span<const modelc_tensor> inputs, Profiler::Visitor visit,
                       void *userData) {
  Profiler timer(session.model(), visit, userData);
  MODELC_TRY(timer.init());
  const modelc_tensor *outputs = nullptr;
  profiler = &timer;
  Status status = run(inputs, outputs);
  profiler = nullptr;
  return status;
}

Status Runner::begin(std::span<const modelc_tensor> inputs) {
  const Device &device = session.model().device();
  MODELC_TRY(device.checkNotLost());
  MODELC_TRY(matcher.match(inputs, sizes));
  MODELC_TRY(tensors.writeInputs(matcher.matched(), upload.isStale));
  frame.clearStatus();
  // This also drops whatever a failed run left queued.
  startBatch();
  if (!device.usesStaging() && !poisons)
    return MODELC_OK;
  return enqueue(upload, [&](const Commands &commands) {
    if (poisons) {
      commands.barrier();
      session.recordFill(commands, schema::BufferKind::Arena, kPoison);
      tensors.recordFillOutputs(commands, kPoison);
    }
    tensors.recordUpload(commands);
  });
}

Status Runner::runSteps(const Steps &steps) {
  for (const schema::Step *step : steps) {
    if (const schema::Segment *segment = step->action_as_Segment())
      MODELC_TRY(runSegment(*segment, recordingOf(*step), 1));
    else if (const schema::Read *read = step->action_as_Read())
      MODELC_TRY(runRead(*read, recordingOf(*step)));
    else if (const schema::If *branch = step->action_as_If())
      MODELC_TRY(runSteps(sizes[branch->condition()] != 0 ? *branch->then_steps()
                                                          : *branch->else_steps()));
    else if (const schema::Repeat *repeat = step->action_as_Repeat())
      MODELC_TRY(runRepeat(*repeat));
    else
      MODELC_TRY(runWhile(*step->action_as_While()));
  }
  return MODELC_OK;
}

Status Runner::runSegment(const schema::Segment &segment, StepRecording &recording,
                          int64_t repeats) {
  // A loop can come back to a segment that is still queued.
  if (profiler || recording.batch == batch)
    MODELC_TRY(submitBatch());
  if (recording.sizesVersion != sizes.version()) {
    MODELC_TRY(frame.applySizes(segment, sizes, recording.isStale));
    recording.sizesVersion = sizes.version();
  }
  if (profiler)
    return profiler->run(segment, frame, sizes);
  recording.isStale |= std::exchange(recording.repeats, repeats) != repeats;
  return enqueue(recording, [&](const Commands &commands) {
    for (int64_t trip = 0; trip < repeats; ++trip)
      frame.record(commands, {&segment, 0, segment.waves()->size()});
  });
}

Status Runner::runRead(const schema::Read &read, Recording &recording) {
  MODELC_TRY(
      enqueue(recording, [&](const Commands &commands) { frame.recordRead(commands, read); }));
  MODELC_TRY(submitBatch());
  MODELC_TRY(frame.checkStatus());
  ++readCount;

  const Bundle &bundle = session.model().bundle();
  const modelc_symbol_info &symbol = bundle.symbols()[read.symbol()];
  int32_t value = frame.readResult();
  if (value < symbol.min || value > symbol.max)
    return fail(MODELC_CHECK_FAILED,
                "the model computed %s=%d, but %s was compiled for %s=%" PRId64 "..%" PRId64,
                symbol.name, value, bundle.name(), symbol.name, symbol.min, symbol.max);
  sizes.set(read.symbol(), value);
  sizes.evaluate();
  return sizes.check();
}

Status Runner::runRepeat(const schema::Repeat &loop) {
  const Steps &body = *loop.body();
  const schema::Segment *only =
      body.size() == 1 && !profiler ? body[0]->action_as_Segment() : nullptr;
  for (int64_t left = body.empty() ? 0 : sizes[loop.count()]; left > 0;) {
    int64_t trips = only ? std::min(left, kMaxRecordedTrips) : 1;
    MODELC_TRY(only ? runSegment(*only, recordingOf(*body[0]), trips) : runSteps(body));
    left -= trips;
  }
  return MODELC_OK;
}

Status Runner::runWhile(const schema::While &loop) {
  while (sizes[loop.condition()] != 0) {
    uint64_t readsBefore = readCount;
    MODELC_TRY(runSteps(*loop.body()));
    if (readCount == readsBefore)
      return fail(
          MODELC_CHECK_FAILED,
          "%s: a loop would never end: its body reads nothing that could change its condition",
          session.model().bundle().name());
  }
  return MODELC_OK;
}

} // namespace modelc::runtime
