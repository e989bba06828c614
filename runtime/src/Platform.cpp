#include "Platform.h"

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace modelc::runtime {

MappedFile::~MappedFile() {
  if (address)
    munmap(address, size);
}

Status MappedFile::init(const char *path) {
  auto refuse = [&](const char *cause) {
    return fail(MODELC_IO_ERROR, "%s: cannot read the bundle: %s", path, cause);
  };
  auto mapDescriptor = [&](int descriptor) {
    struct stat file{};
    if (fstat(descriptor, &file) != 0)
      return refuse(std::strerror(errno));
    if (!S_ISREG(file.st_mode))
      return refuse(S_ISDIR(file.st_mode) ? "it is a directory" : "it is not a regular file");
    if (std::cmp_greater(file.st_size, SIZE_MAX))
      return refuse("it does not fit in the address space");
    if (file.st_size == 0)
      return MODELC_OK;
    void *mapped = mmap(nullptr, file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapped == MAP_FAILED)
      return refuse(std::strerror(errno));
    address = mapped;
    size = file.st_size;
    return MODELC_OK;
  };

  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return refuse(std::strerror(errno));
  Status status = mapDescriptor(descriptor);
  close(descriptor);
  return status;
}

VulkanLibrary::~VulkanLibrary() {
  if (handle)
    dlclose(handle);
}

Status VulkanLibrary::init() {
#if defined(__APPLE__)
  const auto names = {"libvulkan.1.dylib", "libMoltenVK.dylib"};
#else
  const auto names = {"libvulkan.so.1", "libvulkan.so"};
#endif
  for (const char *name : names) {
    handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle)
      return MODELC_OK;
  }
  return fail(MODELC_NO_DEVICE,
              "no Vulkan device was found\n  note: the Vulkan loader, %s, is not installed",
              *names.begin());
}

void *VulkanLibrary::findSymbol(const char *name) const { return dlsym(handle, name); }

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
