#ifndef MODELC_RUNTIME_COSTS_H
#define MODELC_RUNTIME_COSTS_H

#include "bundle/Sizes.h"
#include "model/Model.h"
#include "vulkan/Timestamps.h"

namespace modelc::runtime {

/// How long a session's dispatches take. The compiler's count of operations and a slow guess at the
/// device give a static time, and measurements give each dispatch a factor on that.
class Costs {
public:
  Status init(const Model &owner);

  /// The static time of `share` of a dispatch's workgroups.
  [[nodiscard]] double staticSeconds(uint32_t dispatch, const Sizes &sizes, double share) const;
  [[nodiscard]] double seconds(uint32_t dispatch, const Sizes &sizes, double share) const {
    return factor(dispatch) * staticSeconds(dispatch, sizes, share);
  }
  /// For a whole list of steps. A loop on data counts once.
  [[nodiscard]] double seconds(const Steps &steps, const Sizes &sizes) const;

  /// A run's measurements are added one by one, and then applied together.
  void addSample(uint32_t dispatch, double expected, double measured);
  void applySamples();

  /// The factors as a blob, which lasts until the next call.
  Status save(Bytes &blob);
  Status restore(Bytes blob);

private:
  struct Entry {
    /// Zero until the first measurement.
    double factor;
    double expected;
    double measured;
  };

  [[nodiscard]] double factor(uint32_t dispatch) const {
    return entries[dispatch].factor == 0 ? 1 : entries[dispatch].factor;
  }
  [[nodiscard]] uint64_t identity() const;

  const Model *model = nullptr;
  double secondsPerOperation = 0;
  Array<Entry> entries;
  Array<uint64_t> saved;
};

/// Times the dispatches of one run in flight, to refine a session's costs.
class Stopwatch {
public:
  /// Starts a run. On a device without timestamps it stays off.
  Status reset(const Model &model, bool isWanted);

  /// These two go around one dispatch, or one part of it.
  void start(CommandList &commands) const;
  void stop(CommandList &commands, uint32_t dispatch, double staticSeconds);

  /// Call when the run has finished.
  Status report(Costs &costs);

private:
  struct Sample {
    uint32_t dispatch;
    double expected;
  };

  Timestamps timestamps;
  Array<Sample> samples;
  uint32_t count = 0;
  /// How many samples this run may take.
  uint32_t limit = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_COSTS_H
