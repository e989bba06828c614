#ifndef MODELC_TEST_SPY_H
#define MODELC_TEST_SPY_H

#include "vulkan/Functions.h"

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace modelc::test {

/// Stands between the runtime and the driver, and between the runtime and the C heap. It counts
/// calls, tracks what is alive, and makes calls fail. At most one exists at a time.
class Spy {
public:
  enum class Fault : uint8_t {
    /// A Vulkan call gives VK_ERROR_OUT_OF_HOST_MEMORY.
    Call,
    /// A host allocation gives null.
    Allocation,
    /// A call that can report a lost device does, and so do all later ones.
    DeviceLoss,
  };

  Spy();
  Spy(const Spy &) = delete;
  ~Spy();

  /// What to give the runtime. It passes calls on to the system's loader.
  static PFN_vkGetInstanceProcAddr loader();
  static PFN_vkGetInstanceProcAddr systemLoader();

  /// Lets `skipped` chances for the fault pass, and takes the next.
  void plan(Fault fault, uint64_t skipped);
  /// Makes each call of one function fail, after `skipped` of them, `times` times.
  void failCalls(const std::string &name, uint64_t skipped, uint64_t times);
  /// What failed, or nothing. It ends the plan.
  std::string takeFault();

  /// The calls since the last time, by name. "calloc" counts host allocations.
  std::map<std::string, uint64_t> takeCalls();
  /// How many objects of each kind are alive. Kinds with none are left out.
  [[nodiscard]] std::map<std::string, int64_t> liveObjects() const;
  /// The size of the data that the latest pipeline cache started from.
  [[nodiscard]] size_t initialCacheBytes() const;
  /// The subgroup size that each pipeline since the last time asked for, or zero.
  std::multiset<uint32_t> takeSubgroupSizes();
};

} // namespace modelc::test

#endif // MODELC_TEST_SPY_H
