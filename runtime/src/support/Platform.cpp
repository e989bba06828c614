#include "support/Platform.h"

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace modelc::runtime {

MappedFile::~MappedFile() {
  if (address)
    munmap(address, size);
}

void MappedFile::evict(Bytes part) const {
  if (!address || part.empty())
    return;
  size_t start = part.data() - static_cast<const std::byte *>(address);
  size_t lead = start % sysconf(_SC_PAGESIZE);
  madvise(static_cast<std::byte *>(address) + (start - lead), lead + part.size(), MADV_DONTNEED);
}

namespace {

Status failToRead(const char *name, const char *cause) {
  return fail(MODELC_IO_ERROR, "%s: cannot read the bundle: %s", name, cause);
}

Status findFileSize(int descriptor, const char *name, uint64_t &size) {
  struct stat file{};
  if (fstat(descriptor, &file) != 0)
    return failToRead(name, std::strerror(errno));
  if (!S_ISREG(file.st_mode))
    return failToRead(name,
                      S_ISDIR(file.st_mode) ? "it is a directory" : "it is not a regular file");
  size = file.st_size;
  return MODELC_OK;
}

} // namespace

Status MappedFile::init(const char *path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return failToRead(path, std::strerror(errno));
  uint64_t length = 0;
  Status status = findFileSize(descriptor, path, length);
  if (status == MODELC_OK)
    status = init(descriptor, 0, length, path);
  close(descriptor);
  return status;
}

Status MappedFile::init(int descriptor, uint64_t offset, uint64_t length, const char *name) {
  uint64_t fileSize = 0;
  MODELC_TRY(findFileSize(descriptor, name, fileSize));
  if (offset > fileSize || length > fileSize - offset)
    return failToRead(name, "the range reaches past the end of the file");
  uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  if (!std::in_range<size_t>(lead + length))
    return failToRead(name, "it does not fit in the address space");
  if (length == 0)
    return MODELC_OK;
  void *mapped = mmap(nullptr, lead + length, PROT_READ, MAP_PRIVATE, descriptor,
                      static_cast<off_t>(offset - lead));
  if (mapped == MAP_FAILED)
    return failToRead(name, std::strerror(errno));
  address = mapped;
  size = lead + length;
  skipped = lead;
  return MODELC_OK;
}

FileClaim::~FileClaim() {
  if (*this)
    close(static_cast<int>(handle));
}

bool FileClaim::isHeld(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return false;
  bool isLocked = flock(descriptor, LOCK_SH | LOCK_NB) != 0;
  close(descriptor);
  return isLocked;
}

bool replaceFile(const char *path, Bytes contents, FileClaim *claim) {
  // Only a regular file is replaced: the path may be /dev/null, to keep no cache.
  struct stat old{};
  if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
    return false;
  Array<char> draft;
  if (draft.allocate(std::strlen(path) + sizeof(".XXXXXX")) != MODELC_OK)
    return false;
  std::snprintf(draft.data(), draft.size(), "%s.XXXXXX", path);
  int descriptor = mkstemp(draft.data());
  if (descriptor < 0)
    return false;
  while (!contents.empty()) {
    ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written > 0)
      contents = contents.subspan(written);
    else if (written == 0 || errno != EINTR)
      break;
  }
  FileClaim made;
  if (claim && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
    made.handle = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  bool isWritten = close(descriptor) == 0 && contents.empty() && (!claim || made) &&
                   std::rename(draft.data(), path) == 0;
  if (!isWritten)
    removeFile(draft.data());
  else if (claim)
    claim->swap(made);
  return isWritten;
}

void removeFile(const char *path) { unlink(path); }

Status openVulkanLoader(void *&entryPoint) {
#if defined(__APPLE__)
  const auto names = {"libvulkan.1.dylib", "libMoltenVK.dylib"};
#else
  const auto names = {"libvulkan.so.1", "libvulkan.so"};
#endif
  for (const char *name : names) {
    if (void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) {
      entryPoint = dlsym(library, "vkGetInstanceProcAddr");
      return MODELC_OK;
    }
  }
  return fail(MODELC_NO_DEVICE,
              "no Vulkan device was found\n  note: the Vulkan loader, %s, is not installed",
              *names.begin());
}

void keepRuntimeLoaded() {
  if (Dl_info own{}; dladdr(reinterpret_cast<void *>(keepRuntimeLoaded), &own))
    dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

bool callInForkedChildren(void (*handler)()) {
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

void skipEarlierExitHandlers() {
#ifdef __GLIBC__
  on_exit(
      [](int status, void *) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
#endif
}

bool isSwitchedOn(const char *variable) {
  const char *value = std::getenv(variable);
  return value && *value != '\0' && std::strcmp(value, "0") != 0;
}

double monotonicSeconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

} // namespace modelc::runtime
