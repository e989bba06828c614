#include "host/Commands/Commands.h"

int main(int argc, char **argv) {
  using namespace modelc::host;
  return runProgram(
      {"modelc-run", "Runs modelc bundles on Vulkan, without the compiler.", runtimeCommands()},
      argc, argv);
}
