#include "host/ChildProcess.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Timing.h"

#include <cstdlib>
#include <cstring>

#ifdef _WIN32
#include <windows.h>
#else
#include <csignal>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace modelc::host {

namespace {

ChildExit hung(unsigned seconds) { return {concat("did not finish in ", seconds, " s")}; }

} // namespace

#ifdef _WIN32

namespace {

/// As the C runtime splits it: backslashes are doubled only before a quote.
std::string commandLineOf(const std::vector<std::string> &words) {
  std::string line;
  auto doubleBackslashes = [&] { line += line.substr(line.find_last_not_of('\\') + 1); };
  for (const std::string &word : words) {
    line += '"';
    for (char letter : word) {
      if (letter == '"') {
        doubleBackslashes();
        line += '\\';
      }
      line += letter;
    }
    doubleBackslashes();
    line += "\" ";
  }
  return line;
}

/// Gives false if the program does not start.
bool runFor(const std::vector<std::string> &words, DWORD milliseconds, bool &ended, DWORD &status) {
  std::string line = commandLineOf(words);
  STARTUPINFOA startup{.cb = sizeof(startup)};
  PROCESS_INFORMATION child{};
  // Otherwise a crash would wait for someone to close its dialog.
  SetErrorMode(SEM_NOGPFAULTERRORBOX);
  if (!CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup,
                      &child))
    return false;
  ended = WaitForSingleObject(child.hProcess, milliseconds) == WAIT_OBJECT_0;
  if (!ended)
    TerminateProcess(child.hProcess, 1);
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  return true;
}

} // namespace

std::string becomeProgram(const std::vector<std::string> &words) {
  bool ended = false;
  DWORD status = 0;
  if (runFor(words, INFINITE, ended, status))
    std::exit(static_cast<int>(status));
  return concat("error ", GetLastError());
}

ChildExit runChild(const std::vector<std::string> &words, unsigned seconds) {
  bool ended = false;
  DWORD status = 0;
  if (!runFor(words, seconds * 1000, ended, status))
    throw Refusal(concat("cannot run ", words[0], " (error ", GetLastError(), ")"));
  if (!ended)
    return hung(seconds);
  if (status > 255)
    return {concat("crashed (0x", std::hex, status, ")")};
  return {"", static_cast<int>(status)};
}

#else

static std::vector<char *> argumentsOf(const std::vector<std::string> &words) {
  std::vector<char *> arguments;
  for (const std::string &word : words)
    arguments.push_back(const_cast<char *>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

std::string becomeProgram(const std::vector<std::string> &words) {
  std::vector<char *> arguments = argumentsOf(words);
  execvp(arguments[0], arguments.data());
  return std::strerror(errno);
}

ChildExit runChild(const std::vector<std::string> &words, unsigned seconds) {
  constexpr int kCannotRun = 127;
  constexpr useconds_t kPollMicroseconds = 10'000;
  std::vector<char *> arguments = argumentsOf(words);

  pid_t child = fork();
  if (child < 0)
    throw Refusal(concat("cannot run ", words[0], ": ", std::strerror(errno)));
  if (child == 0) {
    // This ends a hung child even if its parent has been killed.
    alarm(seconds + 5);
    execvp(arguments[0], arguments.data());
    _exit(kCannotRun);
  }

  Stopwatch running;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (running.seconds() > seconds) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return hung(seconds);
    }
    usleep(kPollMicroseconds);
  }
  if (WIFSIGNALED(status))
    return {concat("crashed (", strsignal(WTERMSIG(status)), ")")};
  if (WEXITSTATUS(status) == kCannotRun)
    throw Refusal(concat("cannot run ", words[0]));
  return {"", WEXITSTATUS(status)};
}

#endif

} // namespace modelc::host
