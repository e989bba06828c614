// A failure is a status and a message. The message goes to a fixed buffer of the calling thread,
// so that reporting needs no allocation and no lock.

#ifndef MODELC_RUNTIME_ERROR_H
#define MODELC_RUNTIME_ERROR_H

#include "modelc/modelc.h"

#include <cinttypes>

/// Returns from the caller if `expression` gives a failure.
#define MODELC_TRY(expression)                                                                     \
  do {                                                                                             \
    if (modelc_status tried = (expression); tried != MODELC_OK)                                    \
      return tried;                                                                                \
  } while (false)

namespace modelc::runtime {

using Status = modelc_status;

/// Starts a new message, and returns `status`.
[[gnu::format(printf, 2, 3)]] Status fail(Status status, const char *format, ...);

/// Continues the message that `fail` started.
[[gnu::format(printf, 1, 2)]] void appendToError(const char *format, ...);

const char *lastError();

} // namespace modelc::runtime

#endif // MODELC_RUNTIME_ERROR_H
