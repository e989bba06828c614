// What ends a command early. runProgram turns each into a message and an exit status.

#ifndef MODELC_HOST_ERRORS_H
#define MODELC_HOST_ERRORS_H

#include "modelc/modelc.h"

#include <stdexcept>

namespace modelc::host {

/// A file, an input or a device cannot be used.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The command line is wrong, whatever the files hold.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws the runtime's message if one of its calls failed.
inline void check(modelc_status status) {
  if (status != MODELC_OK)
    throw Refusal(modelc_last_error());
}

} // namespace modelc::host

#endif // MODELC_HOST_ERRORS_H
