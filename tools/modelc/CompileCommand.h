#pragma once

#include "compiler/Driver/Compile.h"
#include "host/Console/CommandLine.h"

namespace modelc::host {

Command compileCommand();

/// The two halves of that command. The second returns the exit status.
CompileOptions parseCompileOptions(const Arguments &arguments);
int compileOrReport(CompileOptions options, const Arguments &arguments);

} // namespace modelc::host
