#pragma once

#include "host/CommandLine.h"

namespace modelc::host {

Command tuneCommand();

} // namespace modelc::host
