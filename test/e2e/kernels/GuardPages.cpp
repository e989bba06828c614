// Preloaded, it leaves no memory around each mapping of a file. lavapipe allocates device memory in
// that way, so a kernel that reads outside it crashes every time, and not just by chance.
#include <dlfcn.h>
#include <sys/mman.h>

extern "C" void *mmap64(void *address, size_t size, int access, int flags, int file,
                        off_t offset) noexcept {
  static auto *real = reinterpret_cast<decltype(mmap64) *>(dlsym(RTLD_NEXT, "mmap64"));
  constexpr size_t kGuard = 64 << 20;
  if (address || file < 0)
    return real(address, size, access, flags, file, offset);
  void *reserved = real(nullptr, size + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    return reserved;
  return real(static_cast<char *>(reserved) + kGuard, size, access, flags | MAP_FIXED, file,
              offset);
}
