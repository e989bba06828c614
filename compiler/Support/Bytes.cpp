#include "compiler/Support/Bytes.h"

#include "compiler/Support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace modelc {

static void evict(llvm::MemoryBuffer &buffer) {
#ifdef __linux__
  // LLVM's dontNeedIfMmap has no effect with glibc.
  madvise(const_cast<char *>(buffer.getBufferStart()), buffer.getBufferSize(), MADV_DONTNEED);
#else
  buffer.dontNeedIfMmap();
#endif
}

Bytes mapFile(const std::string &path) {
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(path, status))
    refuse("cannot read '{0}': {1}", path, error.message());
  if (llvm::sys::fs::is_directory(status))
    refuse("cannot read '{0}': it is a folder", path);
  // A pipe or a device could block, or never end.
  if (!llvm::sys::fs::is_regular_file(status))
    refuse("cannot read '{0}': it is not a regular file", path);
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    refuse("cannot read '{0}': {1}", path, file.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> buffer = std::move(*file);
  if (buffer->getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap)
    return {buffer->getBuffer(), buffer};
  return {buffer->getBuffer(), buffer, [buffer] { evict(*buffer); }};
}

} // namespace modelc
