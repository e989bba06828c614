// The commands that need no compiler. Each is in the file of its name.

#ifndef MODELC_HOST_COMMANDS_H
#define MODELC_HOST_COMMANDS_H

#include "host/Console/CommandLine.h"

namespace modelc::host {

Command runCommand();
Command benchCommand();
Command inspectCommand();
Command devicesCommand();
Command checkCommand();
Command trialsCommand();

inline std::vector<Command> runtimeCommands() {
  return {runCommand(),     benchCommand(), inspectCommand(),
          devicesCommand(), checkCommand(), trialsCommand()};
}

} // namespace modelc::host

#endif // MODELC_HOST_COMMANDS_H
