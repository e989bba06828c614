#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace modelc {

/// Writes beside `path` and renames at the end, so that after any failure, or a signal, an earlier
/// file of that name is still whole.
void replaceFile(const std::string &path,
                 llvm::function_ref<void(llvm::raw_pwrite_stream &)> write);

/// Refuses if that fails, as on a closed pipe.
void writeStandardOutput(llvm::function_ref<void(llvm::raw_pwrite_stream &)> write);

} // namespace modelc
