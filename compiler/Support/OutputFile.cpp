#include "compiler/Support/OutputFile.h"

#include "compiler/Support/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>

namespace fs = llvm::sys::fs;

namespace modelc {

void replaceFile(const std::string &path,
                 llvm::function_ref<void(llvm::raw_pwrite_stream &)> write) {
  auto check = [&](std::error_code error) {
    if (error)
      refuse("cannot write '{0}': {1}", path, error.message());
  };
  // A link keeps pointing at the new file, and a device is never replaced.
  llvm::SmallString<128> destination(path);
  if (fs::exists(path)) {
    if (!fs::is_regular_file(path))
      refuse("cannot write '{0}': it is not a regular file", path);
    check(fs::real_path(path, destination));
  }
  llvm::SmallString<128> pattern = llvm::sys::path::parent_path(destination);
  llvm::sys::path::append(pattern, ".modelc-%%%%%%%%.tmp");
  llvm::Expected<fs::TempFile> temporary = fs::TempFile::create(pattern);
  if (!temporary)
    check(errorToErrorCode(temporary.takeError()));
  auto discard = llvm::make_scope_exit([&] { consumeError(temporary->discard()); });
#ifdef SIGXFSZ
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
#endif

  llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
  // The stream aborts the program if it is destroyed with an error.
  auto forgive = llvm::make_scope_exit([&] {
    stream.flush();
    stream.clear_error();
  });
  write(stream);
  stream.flush();
  check(stream.error());
  discard.release();
  check(errorToErrorCode(temporary->keep(destination)));
}

} // namespace modelc
