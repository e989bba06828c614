#ifndef MODELC_RUNTIME_PIPELINECACHE_H
#define MODELC_RUNTIME_PIPELINECACHE_H

#include "Bundle.h"
#include "Device.h"

namespace modelc::runtime {

/// The file that keeps a bundle's pipelines on one driver, and which program passed the self-check.
///
/// Drivers crash on damaged caches, so they see only data whose checksum matches, and that was
/// written for this bundle, device, driver and runtime.
class PipelineCache : Pinned {
public:
  ~PipelineCache();
  /// With a null path there is no cache.
  Status init(Device &owner, const Bundle &bundle, const char *path);

  [[nodiscard]] VkPipelineCache handle() const { return cache; }
  /// One more than the index of the first program that passed the self-check, or zero.
  [[nodiscard]] uint64_t verdict() const { return stored.verdict; }

  /// Writes the file if it has changed. A cache only saves time, so this cannot fail.
  void save(uint64_t newVerdict);

private:
  struct Header {
    /// Of all that follows it.
    uint64_t checksum;
    uint64_t identity;
    uint64_t verdict;
    /// Of the driver's data, which follows.
    uint64_t size;
  };

  /// The driver's data, or nothing if the file will not do.
  Bytes accept(Bytes file);

  Device *device = nullptr;
  VkPipelineCache cache = VK_NULL_HANDLE;
  Array<char> filePath;
  uint64_t identity = 0;
  /// All zero unless the file was accepted.
  Header stored{};
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PIPELINECACHE_H
