#ifndef MODELC_RUNTIME_WALKER_H
#define MODELC_RUNTIME_WALKER_H

#include "bundle/ScheduleVerifier.h"
#include "bundle/Sizes.h"

#include <array>

namespace modelc::runtime {

/// A place in an entry's control tree. It holds no recursion, so a run can stop anywhere.
class Walker {
public:
  void start(const Steps &steps);

  /// Follows branches and loops to the next Segment or Read step. Gives null at the end.
  Status next(const Bundle &bundle, const Sizes &sizes, const schema::Step *&leaf);
  /// Tells loops that a symbol may have changed.
  void noteRead() { ++readCount; }

private:
  struct Level {
    const Steps *steps;
    uint32_t next;
    /// Null unless the steps are the body of a While.
    const schema::While *loop;
    uint64_t readsBefore;
    /// Of a Repeat: the trips after this one.
    int64_t tripsLeft;
  };

  void enter(const Steps &steps, const schema::While *loop, int64_t trips);

  std::array<Level, kMaxNesting + 1> levels{};
  uint32_t depth = 0;
  uint64_t readCount = 0;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_WALKER_H
