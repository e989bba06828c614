#include "support/Fork.h"

#include "support/Platform.h"

namespace modelc::runtime {

namespace {

constexpr const char *kAdvice = "\n  note: fork before the first device is opened, or start a new "
                                "program, as Python's 'spawn' method does";

std::atomic<uint32_t> uses = 0;
std::atomic<bool> hasStartedDrivers = false;
std::atomic<bool> isForbidden = false;
// These two change only in a new child, which has one thread.
uint32_t forkCount = 0;
const char *obstacle = nullptr;

void enterChild() {
  ++forkCount;
  if (hasStartedDrivers)
    skipEarlierExitHandlers();
  if (isForbidden)
    obstacle = "had started a Vulkan driver that cannot start again";
  else if (uses != 0)
    obstacle = "was loading or running a model at that moment";
}

// At start-up, because a fork that another thread has begun misses a handler that is added later.
[[maybe_unused]] const bool isWatching = callInForkedChildren(enterChild);

} // namespace

ProcessBound::ProcessBound() : generation(forkCount) {}

bool ProcessBound::isInherited() const { return generation != forkCount; }

Status ProcessBound::checkNotInherited() const {
  if (!isInherited())
    return MODELC_OK;
  return fail(MODELC_DEVICE_LOST,
              "the Vulkan device belongs to the process that this one was forked from"
              "\n  note: create the device, model and session in the child");
}

DriverUse::DriverUse() { ++uses; }

DriverUse::~DriverUse() { --uses; }

void forbidDriversAfterFork() { isForbidden = true; }

Status prepareForDrivers() {
  // A child's exit handler is in the runtime's code.
  if (!hasStartedDrivers.exchange(true))
    keepRuntimeLoaded();
  if (!obstacle)
    return MODELC_OK;
  return fail(MODELC_NO_DEVICE, "cannot use Vulkan in this forked process: its parent %s%s",
              obstacle, kAdvice);
}

} // namespace modelc::runtime
