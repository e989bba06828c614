// Takes the place of Platform.cpp on Windows. Paths are UTF-8.

#include "support/Platform.h"

#include "FileFormat.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <io.h>
#include <windows.h>

namespace modelc::runtime {

namespace {

Status failToRead(const char *name, const char *cause) {
  return fail(MODELC_IO_ERROR, "%s: cannot read the bundle: %s", name, cause);
}

/// For the system call that has just failed.
Status failToRead(const char *name) {
  std::array<char, 256> cause{};
  DWORD length = FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                                GetLastError(), 0, cause.data(), cause.size(), nullptr);
  while (length > 0 && std::strchr(".\r\n", cause[length - 1]))
    cause[--length] = '\0';
  return failToRead(name, cause.data());
}

Status widen(const char *path, Array<wchar_t> &wide) {
  int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, nullptr, 0);
  if (length == 0)
    return failToRead(path, "the path is not UTF-8");
  MODELC_TRY(wide.allocate(length));
  MultiByteToWideChar(CP_UTF8, 0, path, -1, wide.data(), length);
  return MODELC_OK;
}

Status findFileSize(HANDLE file, const char *name, uint64_t &size) {
  if (GetFileType(file) != FILE_TYPE_DISK)
    return failToRead(name, "it is not a regular file");
  LARGE_INTEGER found{};
  if (!GetFileSizeEx(file, &found))
    return failToRead(name);
  size = found.QuadPart;
  return MODELC_OK;
}

/// `offset` must be a multiple of the allocation granularity.
Status mapView(HANDLE file, uint64_t offset, uint64_t length, const char *name, void *&address,
               size_t &size) {
  if (!std::in_range<size_t>(length))
    return failToRead(name, "it does not fit in the address space");
  if (length == 0)
    return MODELC_OK;
  HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (!mapping)
    return failToRead(name);
  address = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>(offset >> 32),
                          static_cast<DWORD>(offset), length);
  Status status = address ? MODELC_OK : failToRead(name);
  size = address ? length : 0;
  CloseHandle(mapping);
  return status;
}

bool writeAll(HANDLE file, Bytes contents) {
  constexpr size_t kMostAtOnce = 1 << 30;
  for (DWORD written = 0; !contents.empty(); contents = contents.subspan(written)) {
    auto wanted = static_cast<DWORD>(contents.size() < kMostAtOnce ? contents.size() : kMostAtOnce);
    if (!WriteFile(file, contents.data(), wanted, &written, nullptr) || written == 0)
      return false;
  }
  return true;
}

/// An open file cannot be replaced here, so a claim is an event that is named after the file.
std::array<char, 32> nameOfClaim(const char *path) {
  std::array<char, 1024> full{};
  GetFullPathNameA(path, full.size(), full.data(), nullptr);
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "modelc-%" PRIx64,
                format::checksumOf(full.data(), std::strlen(full.data())));
  return name;
}

} // namespace

MappedFile::~MappedFile() {
  if (address)
    UnmapViewOfFile(address);
}

void MappedFile::evict(Bytes part) const {
  // On pages that are not locked, this is documented to take them out of the working set.
  if (address && !part.empty())
    VirtualUnlock(const_cast<std::byte *>(part.data()), part.size());
}

Status MappedFile::init(const char *path) {
  Array<wchar_t> wide;
  MODELC_TRY(widen(path, wide));
  // Opening one would say that access is denied.
  if (DWORD kind = GetFileAttributesW(wide.data());
      kind != INVALID_FILE_ATTRIBUTES && (kind & FILE_ATTRIBUTE_DIRECTORY))
    return failToRead(path, "it is a directory");
  HANDLE file = CreateFileW(wide.data(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE)
    return failToRead(path);
  uint64_t length = 0;
  Status status = findFileSize(file, path, length);
  if (status == MODELC_OK)
    status = mapView(file, 0, length, path, address, size);
  CloseHandle(file);
  return status;
}

Status MappedFile::init(int descriptor, uint64_t offset, uint64_t length, const char *name) {
  if (descriptor < 0)
    return failToRead(name, "the descriptor is not open");
  auto *file = reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
  uint64_t fileSize = 0;
  MODELC_TRY(findFileSize(file, name, fileSize));
  if (offset > fileSize || length > fileSize - offset)
    return failToRead(name, "the range reaches past the end of the file");
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  uint64_t lead = offset % system.dwAllocationGranularity;
  MODELC_TRY(mapView(file, offset - lead, lead + length, name, address, size));
  skipped = lead;
  return MODELC_OK;
}

FileClaim::~FileClaim() {
  if (*this)
    CloseHandle(reinterpret_cast<HANDLE>(handle));
}

bool FileClaim::isHeld(const char *path) {
  HANDLE event = OpenEventA(SYNCHRONIZE, FALSE, nameOfClaim(path).data());
  return event && CloseHandle(event);
}

bool replaceFile(const char *path, Bytes contents, FileClaim *claim) {
  FileClaim made;
  if (claim) {
    HANDLE event = CreateEventA(nullptr, TRUE, FALSE, nameOfClaim(path).data());
    if (!event)
      return false;
    made.handle = reinterpret_cast<intptr_t>(event);
  }
  Array<char> draft;
  Array<wchar_t> wideDraft;
  Array<wchar_t> widePath;
  if (draft.allocate(std::strlen(path) + sizeof(".ffffffff")) != MODELC_OK)
    return false;
  // No two running threads of the system have the same id.
  std::snprintf(draft.data(), draft.size(), "%s.%lx", path, GetCurrentThreadId());
  if (widen(draft.data(), wideDraft) != MODELC_OK || widen(path, widePath) != MODELC_OK)
    return false;
  HANDLE file = CreateFileW(wideDraft.data(), GENERIC_WRITE, 0, nullptr, CREATE_ALWAYS,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE)
    return false;
  bool isWritten = writeAll(file, contents);
  isWritten = CloseHandle(file) && isWritten &&
              MoveFileExW(wideDraft.data(), widePath.data(), MOVEFILE_REPLACE_EXISTING);
  if (!isWritten)
    DeleteFileW(wideDraft.data());
  else if (claim)
    claim->swap(made);
  return isWritten;
}

void removeFile(const char *path) {
  Array<wchar_t> wide;
  if (widen(path, wide) == MODELC_OK)
    DeleteFileW(wide.data());
}

Status openVulkanLoader(void *&entryPoint) {
  // The app's folder and the system's, but not the current one.
  HMODULE library = LoadLibraryExW(L"vulkan-1.dll", nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (!library)
    return fail(MODELC_NO_DEVICE, "no Vulkan device was found\n"
                                  "  note: the Vulkan loader, vulkan-1.dll, is not installed");
  entryPoint = reinterpret_cast<void *>(GetProcAddress(library, "vkGetInstanceProcAddr"));
  return MODELC_OK;
}

void keepRuntimeLoaded() {}
bool callInForkedChildren(void (*)()) { return false; }
void skipEarlierExitHandlers() {}

static_assert(sizeof(SRWLOCK) == sizeof(void *));
void Mutex::lock() { AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&handle)); }
void Mutex::unlock() { ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK *>(&handle)); }

bool isSwitchedOn(const char *variable) {
  std::array<char, 2> value{};
  return GetEnvironmentVariableA(variable, value.data(), value.size()) > 0 && value[0] != '0';
}

double monotonicSeconds() {
  LARGE_INTEGER ticks{};
  LARGE_INTEGER ticksASecond{};
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&ticksASecond);
  return static_cast<double>(ticks.QuadPart) / static_cast<double>(ticksASecond.QuadPart);
}

} // namespace modelc::runtime
