#include "host/Console/Terminal.h"

#include "host/Console/CommandLine.h"
#include "host/Console/Report.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <tuple>

#ifdef _WIN32
#include <io.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace modelc::host {

namespace {

constexpr int kExitInterrupted = 130;
constexpr int kStandardError = 2;

std::atomic<const char *> unfinished;

extern "C" void onInterrupt(int /*signal*/) {
  if (const char *path = unfinished)
    unlink(path);
  // This ends the line of a progress bar.
  if (errorsGoToTerminal())
    std::ignore = write(kStandardError, "\n", 1);
  std::_Exit(kExitInterrupted);
}

#ifndef _WIN32
extern "C" void onBusError(int /*signal*/) {
  constexpr std::string_view kMessage =
      "error: the driver has no memory: File too large\n"
      "  note: it keeps memory in a file, so raise the limit on file size (ulimit -f)\n";
  std::ignore = write(kStandardError, kMessage.data(), kMessage.size());
  std::_Exit(kExitRefused);
}
#endif

} // namespace

class PlainStreams::Filter : public std::streambuf {
public:
  explicit Filter(std::ostream &stream) : stream(stream), target(stream.rdbuf(this)) {}
  ~Filter() override { stream.rdbuf(target); }

protected:
  std::streamsize xsputn(const char *letters, std::streamsize count) override {
    std::string text;
    for (char letter : std::string_view(letters, count)) {
      int code = letter & 0xFF;
      if ((code < ' ' && letter != '\n') || code == 0x7F)
        text += concat("\\x", std::hex, std::setw(2), std::setfill('0'), code);
      else
        text += letter;
    }
    return target->sputn(text.data(), std::ssize(text)) == std::ssize(text) ? count : 0;
  }

  int overflow(int code) override {
    auto letter = static_cast<char>(code);
    return xsputn(&letter, 1) == 1 ? code : traits_type::eof();
  }

  int sync() override { return target->pubsync(); }

private:
  std::ostream &stream;
  std::streambuf *target;
};

PlainStreams::PlainStreams()
    : output(std::make_unique<Filter>(std::cout)), errors(std::make_unique<Filter>(std::cerr)) {}

PlainStreams::~PlainStreams() = default;

bool errorsGoToTerminal() { return isatty(kStandardError) != 0; }

void exitOnInterrupt() {
  // A shell starts its background jobs deaf to Ctrl-C.
  if (std::signal(SIGINT, onInterrupt) == SIG_IGN)
    std::signal(SIGINT, SIG_IGN);
}

void surviveFailedWrites() {
#ifndef _WIN32
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // lavapipe does not notice that the file behind its memory could not grow, and faults later.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    std::signal(SIGBUS, onBusError);
#endif
}

void removeOnInterrupt(const char *path) { unfinished = path; }

} // namespace modelc::host
