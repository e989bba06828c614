#ifndef MODELC_HOST_TRIALRUNNER_H
#define MODELC_HOST_TRIALRUNNER_H

#include "host/Console/CommandLine.h"
#include "host/Console/ProgressBar.h"
#include "host/Timing.h"
#include "host/Trials/TrialFolder.h"

namespace modelc::host {

inline constexpr Option kBudgetOption = {
    .name = "--budget", .value = "SECONDS", .help = "Start no candidate after this; default 300"};
inline constexpr Option kTimeoutOption = {
    .name = "--timeout", .value = "SECONDS", .help = "Give up a candidate after this; default 60"};
/// Makes the `trials` command the child process that runs one trial.
inline constexpr Option kOneTrialOption = {.name = "--one", .value = "ID", .hidden = true};

/// Runs each trial in a child process, so that a driver's crash or hang costs only that trial.
class TrialRunner {
public:
  /// Follows --device and the options above. The budget counts from here.
  TrialRunner(TrialFolder folder, const Arguments &arguments);

  [[nodiscard]] const std::string &device() const { return deviceName; }
  [[nodiscard]] bool hasTime() const { return running.seconds() < budget; }

  /// Marks the folder's results as this device's, and refuses those of another.
  void claimFolder() const;

  /// Runs the trials of the folder's plan that have no result, while there is time. That of a whole
  /// model always runs.
  void runPlan();

  /// Tells the progress bar of more candidates, which later plans will hold.
  void expect(size_t count) { expected += count; }
  /// Takes the progress bar off the terminal.
  void pause() { bar.clear(); }

private:
  void run(const Trial &trial);

  TrialFolder folder;
  std::string program;
  std::string selector;
  unsigned budget;
  unsigned timeout;
  std::string deviceName;
  Stopwatch running;
  ProgressBar bar;
  size_t expected = 0;
  size_t done = 0;
};

} // namespace modelc::host

#endif // MODELC_HOST_TRIALRUNNER_H
