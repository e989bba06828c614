#include "host/ChildProcess.h"

#include "host/Console/Report.h"
#include "host/Errors.h"
#include "host/Timing.h"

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

ChildExit runChild(const std::vector<std::string> &words, unsigned seconds) {
  // No path holds a quote, but backslashes before the closing one would escape it.
  std::string line;
  for (const std::string &word : words)
    line += concat('"', word, word.substr(word.find_last_not_of('\\') + 1), "\" ");
  STARTUPINFOA startup{.cb = sizeof(startup)};
  PROCESS_INFORMATION child{};
  // Otherwise a crash would wait for someone to close its dialog.
  SetErrorMode(SEM_NOGPFAULTERRORBOX);
  if (!CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup,
                      &child))
    throw Refusal(concat("cannot run ", words[0], " (error ", GetLastError(), ")"));
  bool ended = WaitForSingleObject(child.hProcess, seconds * 1000) == WAIT_OBJECT_0;
  if (!ended)
    TerminateProcess(child.hProcess, 1);
  DWORD status = 0;
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  if (!ended)
    return hung(seconds);
  if (status > 255)
    return {concat("crashed (0x", std::hex, status, ")")};
  return {"", static_cast<int>(status)};
}

#else

ChildExit runChild(const std::vector<std::string> &words, unsigned seconds) {
  constexpr int kCannotRun = 127;
  constexpr useconds_t kPollMicroseconds = 10'000;
  std::vector<char *> arguments;
  for (const std::string &word : words)
    arguments.push_back(const_cast<char *>(word.c_str()));
  arguments.push_back(nullptr);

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
