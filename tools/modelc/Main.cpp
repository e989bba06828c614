#include "CompileCommand.h"
#include "TuneCommand.h"
#include "host/Commands.h"

int main(int argc, char **argv) {
  using namespace modelc::host;
  std::vector<Command> commands = runtimeCommands();
  commands.insert(commands.begin(), {compileCommand(), tuneCommand()});
  return runProgram({"modelc", "Compiles models to Vulkan bundles, and runs them.", commands}, argc,
                    argv);
}
