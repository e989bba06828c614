#include "compiler/Support/OutputFile.h"

#include "compiler/Support/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <cstdio>

namespace fs = llvm::sys::fs;

namespace modelc {

static std::error_code writeTo(int descriptor,
                               llvm::function_ref<void(llvm::raw_pwrite_stream &)> write) {
#ifdef SIGXFSZ
  // LLVM's temporary files install a handler that ends the program.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/false);
  // The stream aborts the program if it is destroyed with an error.
  auto forgive = llvm::make_scope_exit([&] {
    stream.flush();
    stream.clear_error();
  });
  write(stream);
  stream.flush();
  return stream.error();
}

void writeStandardOutput(llvm::function_ref<void(llvm::raw_pwrite_stream &)> write) {
  if (std::error_code error = writeTo(fileno(stdout), write))
    refuse("cannot write to standard output: {0}", error.message());
}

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
  check(writeTo(temporary->FD, write));
  discard.release();
  check(errorToErrorCode(temporary->keep(destination)));
}

} // namespace modelc
