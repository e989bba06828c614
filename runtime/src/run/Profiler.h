#ifndef MODELC_RUNTIME_PROFILER_H
#define MODELC_RUNTIME_PROFILER_H

#include "run/Run.h"
#include "vulkan/Submitter.h"

namespace modelc::runtime {

/// Takes a run that has begun to its end, one dispatch at a time, and reports how long each took.
class Profiler : Pinned {
public:
  using Visitor = void (*)(const modelc_dispatch_info *, void *);

  Profiler(Session &session, Submitter &submitter) : session(session), submitter(submitter) {}
  Status profile(Run &run, Visitor visit, void *userData);

  /// What the device took to copy the inputs and the outputs.
  double copyInSeconds = 0, copyOutSeconds = 0;

private:
  void open();
  /// Submits what was added since `open`. The time includes the overhead.
  Status time(double &seconds);

  Session &session;
  Submitter &submitter;
  CommandList commands;
  /// Unused when the device has none, and the host's clock serves.
  Timestamps timestamps;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PROFILER_H
