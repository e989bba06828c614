#pragma once

#include "host/Console/CommandLine.h"

namespace modelc::host {

Command verifyCommand();
/// Hidden. It gives `verify` the files of --input as .npy files, numbered as the bundle's inputs.
Command convertInputsCommand();

} // namespace modelc::host
