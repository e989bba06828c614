#ifndef MODELC_RUNTIME_PIPELINECACHE_H
#define MODELC_RUNTIME_PIPELINECACHE_H

#include "bundle/Bundle.h"
#include "vulkan/Device.h"

namespace modelc::runtime {

/// The file or blob that keeps a bundle's pipelines on one driver, which program passed the
/// self-check, and which programs crashed the driver.
///
/// Drivers crash on damaged caches, so they see only data whose checksum matches, and that was
/// written for this bundle, device, driver and runtime.
///
/// A crash is found by what it leaves: before a program's first load the file gets a note of it,
/// and the process keeps a claim on that file. A note that nobody claims is a dead process's.
///
/// A cache is never needed for a right result, so failing to write it is no error.
class PipelineCache : Pinned {
public:
  ~PipelineCache();
  /// Takes the options' file or blob. With neither there is no cache. They must outlive it.
  Status init(Device &owner, const Bundle &bundle, const modelc_model_options &given);

  [[nodiscard]] VkPipelineCache handle() const { return cache; }
  [[nodiscard]] const char *path() const { return filePath.data(); }
  /// One more than the index of the first program that passed the self-check, or zero.
  [[nodiscard]] uint64_t verdict() const { return history.verdict; }
  /// Whether an earlier process died while it loaded the program.
  [[nodiscard]] bool hasCrashed(size_t program) const { return history.crashed & bitOf(program); }

  /// Call before the driver sees the program's kernels.
  void noteLoading(size_t program);
  /// Ends that note. Writes the file if it has changed.
  void noteLoaded(size_t program, uint64_t newVerdict);
  /// Gives the crashed programs a second try, since their process may just have been killed. No
  /// program gets a third. Returns whether there was one.
  bool pardonCrashes();

private:
  /// All but the verdict have a bit for each program.
  struct History {
    uint64_t verdict;
    uint64_t loading;
    uint64_t loaded;
    uint64_t crashed;
    uint64_t pardoned;

    bool operator==(const History &) const = default;
  };

  struct Header {
    /// Of all that follows it.
    uint64_t checksum;
    uint64_t identity;
    History history;
    /// Of the driver's data, which follows.
    uint64_t size;
  };

  static uint64_t bitOf(size_t program) { return program < 64 ? uint64_t{1} << program : 0; }
  /// The driver's data, or nothing if the file will not do.
  Bytes accept(Bytes file);
  [[nodiscard]] bool isAbandoned() const;
  void save();

  Device *device = nullptr;
  VkPipelineCache cache = VK_NULL_HANDLE;
  const modelc_model_options *options = nullptr;
  /// Empty for a blob.
  Array<char> filePath;
  uint64_t identity = 0;
  History history{};
  /// What the file holds. All zero unless it was accepted or written.
  Header stored{};
  FileClaim claim;
};

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PIPELINECACHE_H
