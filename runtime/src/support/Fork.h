// What the runtime does in a child of fork().
//
// The child has a copy of the driver's memory, but none of its threads, and it shares the device's
// memory with the parent. So nothing that the parent made on a device is used or destroyed there.
// The child may start a driver anew, unless that could hang: a thread of the parent may have held
// one of the driver's locks, and only some drivers keep all their state in the instance.
//
// The driver's exit handlers must not run there either. Mesa's joins the threads that the child
// lacks, and so hangs or crashes.

#ifndef MODELC_RUNTIME_FORK_H
#define MODELC_RUNTIME_FORK_H

#include "support/Memory.h"

namespace modelc::runtime {

/// A base for objects that hold a driver's objects.
class ProcessBound : public RefCounted {
public:
  ProcessBound();
  /// Whether an ancestor of this process made it.
  [[nodiscard]] bool isInherited() const;
  [[nodiscard]] Status checkNotInherited() const;

private:
  uint32_t generation;
};

/// While one exists, some thread may be inside a driver.
class DriverUse : Pinned {
public:
  DriverUse();
  ~DriverUse();
};

/// Notes that this process uses a driver which a child cannot start again.
void forbidDriversAfterFork();
/// Call before making or sharing an instance. Fails in a child that must not start a driver.
Status prepareForDrivers();

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_FORK_H
