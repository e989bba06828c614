#include "CompileCommand.h"
#include "TuneCommand.h"
#include "VerifyCommand.h"
#include "host/Commands/Commands.h"

int main(int argc, char **argv) {
  using namespace modelc::host;
  std::vector<Command> commands = runtimeCommands();
  commands.insert(commands.begin(),
                  {compileCommand(), verifyCommand(), tuneCommand(), convertInputsCommand()});
  return runProgram({"modelc", "Compiles models to Vulkan bundles, and runs them.", commands}, argc,
                    argv);
}
