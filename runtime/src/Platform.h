// All that the runtime asks of the operating system.

#ifndef MODELC_RUNTIME_PLATFORM_H
#define MODELC_RUNTIME_PLATFORM_H

#include "Memory.h"

#include <cstddef>
#include <span>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace modelc::runtime {

using Bytes = std::span<const std::byte>;

class MappedFile : Pinned {
public:
  ~MappedFile();
  Status init(const char *path);
  /// Maps a part of an open file. `name` is what messages call it.
  Status init(int descriptor, uint64_t offset, uint64_t length, const char *name);
  [[nodiscard]] Bytes bytes() const {
    return {static_cast<const std::byte *>(address) + skipped, size - skipped};
  }

private:
  void *address = nullptr;
  size_t size = 0;
  /// A mapping starts on a page, and so maybe before the bytes that were asked for.
  size_t skipped = 0;
};

/// Writes a file beside `path` and renames it to that, so that no reader sees a part of it. Gives
/// false, and leaves nothing behind, if that fails.
bool replaceFile(const char *path, Bytes contents);

/// The system's Vulkan loader, opened at run time so that a program starts without one.
class VulkanLibrary : Pinned {
public:
  ~VulkanLibrary();
  Status init();
  [[nodiscard]] void *findSymbol(const char *name) const;

private:
  void *handle = nullptr;
};

/// std::mutex can throw, which would link the whole exception runtime into the shared library.
class Mutex : Pinned {
public:
#ifdef _WIN32
  void lock();
  void unlock();

private:
  /// An SRWLOCK.
  void *handle = nullptr;
#else
  ~Mutex() { pthread_mutex_destroy(&handle); }
  void lock() { pthread_mutex_lock(&handle); }
  void unlock() { pthread_mutex_unlock(&handle); }

private:
  pthread_mutex_t handle = PTHREAD_MUTEX_INITIALIZER;
#endif
};

/// Whether an environment variable is set to anything but "" or "0".
bool isSwitchedOn(const char *variable);

/// Seconds on a clock that never goes back.
double monotonicSeconds();

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_PLATFORM_H
