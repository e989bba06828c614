// All that the runtime asks of the operating system.

#ifndef MODELC_RUNTIME_PLATFORM_H
#define MODELC_RUNTIME_PLATFORM_H

#include "support/Memory.h"

#include <cstddef>
#include <cstdint>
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
  /// Takes the pages of `part` out of the process's memory. They return if they are read again.
  void evict(Bytes part) const;

private:
  void *address = nullptr;
  size_t size = 0;
  /// A mapping starts on a page, and so maybe before the bytes that were asked for.
  size_t skipped = 0;
};

/// Shows other processes and threads that a file's writer is still at work. The system ends it,
/// however the process ends.
class FileClaim : Pinned {
public:
  ~FileClaim();
  static bool isHeld(const char *path);

  explicit operator bool() const { return handle != kNone; }
  void swap(FileClaim &other) { std::swap(handle, other.handle); }

private:
  friend bool replaceFile(const char *path, Bytes contents, FileClaim *claim);
  static constexpr intptr_t kNone = -1;
  intptr_t handle = kNone;
};

/// Writes a file beside `path` and renames it to that, so that no reader sees a part of it. Gives
/// false, and leaves nothing behind, if that fails. With an empty `claim`, no reader sees the file
/// unclaimed.
bool replaceFile(const char *path, Bytes contents, FileClaim *claim);
void removeFile(const char *path);

/// Gives vkGetInstanceProcAddr of the system's Vulkan loader. It is opened at run time, so that a
/// program starts without one, and is never unloaded, which few drivers survive without leaks.
Status openVulkanLoader(void *&entryPoint);

/// Makes dlclose leave the library that holds the runtime in place.
void keepRuntimeLoaded();
/// Has each child of fork() call `handler` before anything else. Gives false if none will.
bool callInForkedChildren(void (*handler)());
/// Makes exit() flush the C streams and end the process, instead of calling the handlers that are
/// registered so far. Only glibc can.
void skipEarlierExitHandlers();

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
