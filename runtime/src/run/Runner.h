#ifndef MODELC_RUNTIME_RUNNER_H
#define MODELC_RUNTIME_RUNNER_H

#include "run/Generator.h"
#include "run/Loader.h"
#include "run/Profiler.h"

#include <optional>

namespace modelc::runtime {

/// What `modelc_session` points to. In owned mode it runs its session on the runtime's queue. In
/// guest mode it only holds the session, which GuestFrames run.
///
/// A run goes to the queue in pieces of about kSubmissionSeconds, with no wait between them unless
/// a Read needs one. A run at sizes that came before only replays recordings.
class Runner : public ProcessBound {
public:
  ~Runner();
  Status init(Loader &source, const modelc_session_options &options);

  [[nodiscard]] Session &session() { return stream; }
  [[nodiscard]] const Session &session() const { return stream; }
  [[nodiscard]] const modelc_session_info &info() const { return summary; }
  /// Brings the infos of the session and the model up to date, after memory may have grown.
  void noteMemory();

  Status selectEntry(const char *name);
  Status start(std::span<const modelc_tensor> inputs, const modelc_run_options &options);
  Status wait(uint64_t nanoseconds, const modelc_tensor *&outputs);
  Status profile(std::span<const modelc_tensor> inputs, Profiler::Visitor visit, void *userData);

  Status readState(const char *name, const modelc_tensor *&state);
  Status writeState(const modelc_tensor &state);
  [[nodiscard]] Status checkIdle() const;
  [[nodiscard]] Status checkCanSubmit() const;

  Generator generator;

private:
  Status begin(std::span<const modelc_tensor> inputs, const modelc_run_options &options);
  /// Submits pieces until the host has to wait.
  Status submitPieces();
  Status advance(uint64_t nanoseconds);
  Status end(Status status, const modelc_tensor *&outputs);
  Status copyState(const States::Contents &contents, const Buffer &dense, bool intoState);

  // First, because it keeps the model and the device alive for the members below.
  Ref<Loader> loader;
  Session stream;

  Run run;
  Array<modelc_vulkan_tensor> placedInputs;
  CommandList commands;
  modelc_vulkan_progress progress = MODELC_VULKAN_DONE;
  /// Set from `start` to the end of the run, while the driver works on threads of its own.
  std::optional<DriverUse> running;
  uint64_t spilledBytes = 0;
  modelc_session_info summary{};

  Buffer stateBuffer;
  modelc_tensor stateTensor{};
  // Last, because it waits for the work in flight before the rest is destroyed.
  Submitter submitter;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_RUNNER_H
