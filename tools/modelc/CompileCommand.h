#pragma once

#include "host/CommandLine.h"

namespace modelc::host {

Command compileCommand();

} // namespace modelc::host
