#pragma once

#include "host/Console/CommandLine.h"

namespace modelc::host {

Command tuneCommand();

} // namespace modelc::host
