#ifndef MODELC_RUNTIME_RUNNER_H
#define MODELC_RUNTIME_RUNNER_H

#include "Frame.h"
#include "HostTensors.h"
#include "InputMatcher.h"
#include "Profiler.h"
#include "Submitter.h"

namespace modelc::runtime {

/// Runs a session on the runtime's own queue; it is what `modelc_session` points to.
///
/// It walks the control tree and keeps one recording for each Segment and Read step. Recordings
/// are queued as the walk meets them, and submitted together when a Read or the end of the run
/// needs their results. So a model without Read steps costs one submission, and a run at the last
/// run's sizes allocates and records nothing.
class Runner : public RefCounted {
public:
  Status init(Model &model);

  Status run(std::span<const modelc_tensor> inputs, const modelc_tensor *&outputs);
  Status profile(std::span<const modelc_tensor> inputs, Profiler::Visitor visit, void *userData);

private:
  using Steps = flatbuffers::Vector<flatbuffers::Offset<schema::Step>>;

  struct Recording {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    bool isStale = true;
    /// The batch that it was last queued in.
    uint64_t batch = 0;
  };
  struct StepRecording : Recording {
    const schema::Step *step = nullptr;
    /// The version of the sizes that a segment's records were written for.
    uint64_t sizesVersion = 0;
    /// How many times the recording holds its segment.
    int64_t repeats = 1;
  };

  [[nodiscard]] const Steps &entrySteps() const;
  Status indexSteps();
  StepRecording &recordingOf(const schema::Step &step);

  Status begin(std::span<const modelc_tensor> inputs);
  Status runSteps(const Steps &steps);
  Status runSegment(const schema::Segment &segment, StepRecording &recording, int64_t repeats);
  Status runRepeat(const schema::Repeat &loop);
  Status runRead(const schema::Read &read, Recording &recording);
  Status runWhile(const schema::While &loop);

  /// Adds a recording to the batch, first recording `body` if it is stale.
  template <typename Body>
  Status enqueue(Recording &recording, const Body &body);
  Status submitBatch();
  void startBatch();

  // First, because it keeps the device alive for the members below.
  Session session;
  HostTensors tensors;
  Frame frame;
  Submitter submitter;
  Sizes sizes;
  InputMatcher matcher;

  Recording upload;
  Recording download;
  /// Sorted by step.
  Array<StepRecording> stepRecordings;
  Array<VkCommandBuffer> queued;
  size_t queuedCount = 0;
  uint64_t batch = 0;
  uint64_t readCount = 0;

  bool poisons = false;
  /// Set only during `profile`.
  Profiler *profiler = nullptr;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_RUNNER_H
