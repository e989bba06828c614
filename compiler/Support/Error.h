#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>
#include <string>

namespace modelc {

/// A refusal, in the user's language. Importers, the Builder and the Driver throw it, so that
/// operator handlers stay plain formulas. It must never unwind through MLIR: passes emit
/// diagnostics instead.
class Refusal : public std::runtime_error {
public:
  explicit Refusal(const std::string &message) : std::runtime_error(message) {}
};

template <typename... Args>
[[noreturn]] void refuse(const char *format, Args &&...args) {
  throw Refusal(llvm::formatv(format, std::forward<Args>(args)...).str());
}

} // namespace modelc
