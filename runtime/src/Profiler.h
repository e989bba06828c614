#ifndef MODELC_RUNTIME_PROFILER_H
#define MODELC_RUNTIME_PROFILER_H

#include "Frame.h"
#include "Submitter.h"

namespace modelc::runtime {

/// Runs segments one dispatch at a time, and reports how long each took.
class Profiler : Pinned {
public:
  using Visitor = void (*)(const modelc_dispatch_info *, void *);

  Profiler(const Model &model, Visitor visit, void *userData)
      : model(model), visit(visit), userData(userData) {}
  ~Profiler();
  Status init();

  /// The frame must have this segment's sizes, and nothing in flight.
  Status run(const schema::Segment &segment, const Frame &frame, const Sizes &sizes);

private:
  Status measureOverhead();
  /// Times what `body(Commands)` records, including the overhead.
  template <typename Body>
  Status time(const Body &body, double &seconds);
  Status readTimestamps(double &seconds) const;

  const Model &model;
  Visitor visit;
  void *userData;
  Submitter submitter;
  /// Null when the host's clock is used.
  VkQueryPool timestamps = VK_NULL_HANDLE;
  /// What timing nothing gives. On lavapipe it is more than a small dispatch takes.
  double overhead = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PROFILER_H
