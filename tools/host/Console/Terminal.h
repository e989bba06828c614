// How the programs behave towards a person at a terminal.

#ifndef MODELC_HOST_TERMINAL_H
#define MODELC_HOST_TERMINAL_H

#include <memory>

namespace modelc::host {

/// While it lives, std::cout and std::cerr spell out control characters. A name from a model then
/// cannot steer the terminal.
class PlainStreams {
public:
  PlainStreams();
  PlainStreams(const PlainStreams &) = delete;
  PlainStreams &operator=(const PlainStreams &) = delete;
  ~PlainStreams();

private:
  class Filter;
  std::unique_ptr<Filter> output, errors;
};

bool errorsGoToTerminal();

/// Makes Ctrl-C end the program at once with status 130, and with no message.
void exitOnInterrupt();

/// Makes a closed pipe or a limit on file size an error of the write, like a full disk.
void surviveFailedWrites();

/// Names the one file that Ctrl-C must remove. Null names none.
void removeOnInterrupt(const char *path);

} // namespace modelc::host

#endif // MODELC_HOST_TERMINAL_H
